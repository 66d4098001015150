//! The names of mlx5's DCQCN parameters.

/// Each parameter's name in the scenario and under `ecn/` in sysfs, and its name in debugfs.
pub(super) const KNOBS: [(&str, &str); 19] = [
    ("rpg_gd", "rp_gd"),
    ("rpg_min_dec_fac", "rp_min_dec_fac"),
    ("rate_reduce_monitor_period", "rp_rate_reduce_monitor_period"),
    ("rate_to_set_on_first_cnp", "rp_rate_to_set_on_first_cnp"),
    ("rpg_min_rate", "rp_min_rate"),
    ("rpg_max_rate", "rp_max_rate"),
    ("dce_tcp_g", "rp_dce_tcp_g"),
    ("dce_tcp_rtt", "rp_dce_tcp_rtt"),
    ("initial_alpha_value", "rp_initial_alpha_value"),
    ("rpg_time_reset", "rp_time_reset"),
    ("rpg_byte_reset", "rp_byte_reset"),
    ("rpg_threshold", "rp_threshold"),
    ("rpg_ai_rate", "rp_ai_rate"),
    ("rpg_hai_rate", "rp_hai_rate"),
    ("clamp_tgt_rate", "rp_clamp_tgt_rate"),
    ("clamp_tgt_rate_after_time_inc", "rp_clamp_tgt_rate_ati"),
    ("min_time_between_cnps", "np_min_time_between_cnps"),
    ("cnp_dscp", "np_cnp_dscp"),
    ("cnp_802p_prio", "np_cnp_prio"),
];
