//! Junos and NVUE configurations, as operators hold them.
