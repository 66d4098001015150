//! A model's tensors, and the parameters, FLOPs and KV bytes that they add up to.

use super::architecture::{Architecture, QkNorm, once, or};
use crate::scenario::values::{Flag, Int};

/// Weights, activations and KV caches are bf16.
pub(crate) const ELEMENT_BYTES: u64 = 2;

/// What a tensor is for, which decides how ranks divide it and what it costs to compute.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A matrix that reads a block's input. Tensor parallelism divides its columns.
    Column,
    /// A matrix that writes a block's output. Tensor parallelism divides its rows.
    Row,
    /// An embedding or a bias that tensor parallelism divides.
    Divided,
    /// A norm or a bias that every rank holds whole.
    Whole,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Tensor {
    pub parameters: u64,
    pub role: Role,
    /// Whether it holds one matrix or bias of every routed expert.
    pub routed: bool,
}

/// A layer's tensors, in the order in which Hugging Face's models declare them.
#[derive(Debug, Clone)]
pub(crate) struct Layer {
    pub attention: Vec<Tensor>,
    pub mlp: Vec<Tensor>,
    pub norms: Vec<Tensor>,
}

impl Layer {
    pub fn tensors(&self) -> impl DoubleEndedIterator<Item = &Tensor> {
        self.attention.iter().chain(&self.mlp).chain(&self.norms)
    }
}

fn tensors(list: impl IntoIterator<Item = (Role, u64)>) -> Vec<Tensor> {
    let present = list.into_iter().filter(|&(_, parameters)| parameters > 0);
    present.map(|(role, parameters)| Tensor { parameters, role, routed: false }).collect()
}

impl Architecture {
    pub fn layer(&self, sparse: bool) -> Layer {
        let norms = self.norm().repeat(or(self.norms_per_layer, 2) as usize);
        let mlp = if sparse { self.sparse_mlp() } else { self.mlp(self.intermediate_size.0) };
        Layer { attention: self.attention(), mlp, norms }
    }

    /// The tensors before the first layer.
    pub fn embedding(&self) -> Vec<Tensor> {
        let positions = once(self.learned_positions) * or(self.max_position_embeddings, 0);
        let rows = [(Role::Divided, self.vocab_size.0), (Role::Whole, positions)];
        tensors(rows.map(|(role, rows)| (role, rows * self.hidden_size.0)))
    }

    /// The tensors after the last layer. `own_matrix` is false where the head uses the embedding's.
    pub fn head(&self, own_matrix: bool) -> Vec<Tensor> {
        let matrix = u64::from(own_matrix) * self.vocab_size.0 * self.hidden_size.0;
        [self.norm(), tensors([(Role::Column, matrix)])].concat()
    }

    fn norm(&self) -> Vec<Tensor> {
        let weight = self.hidden_size.0 * or(self.norms_per_layer, 2).min(1);
        tensors([(Role::Whole, weight), (Role::Whole, once(self.norm_bias) * weight)])
    }

    fn attention(&self) -> Vec<Tensor> {
        use Role::{Column, Divided, Row, Whole};
        let hidden = self.hidden_size.0;
        let heads = self.num_attention_heads.0;
        let bias = once(self.attention_bias);
        if let Some(Int(cache)) = self.kv_lora_rank {
            let [query, plain, rotary, value] = [
                or(self.q_lora_rank, 0),
                or(self.qk_nope_head_dim, 0),
                or(self.qk_rope_head_dim, 0),
                or(self.v_head_dim, 0),
            ];
            return tensors([
                (Column, hidden * query),
                (Whole, query),
                (Column, or(self.q_lora_rank, hidden) * heads * (plain + rotary)),
                (Column, hidden * (cache + rotary)),
                (Whole, cache),
                (Column, cache * heads * (plain + value)),
                (Row, heads * value * hidden),
                (Whole, bias * (query + cache + rotary + hidden)),
            ]);
        }
        let head = self.key_and_value_width() / 2;
        let [queries, keys] = [heads * head, self.kv_heads() * head];
        let input_bias = bias.max(once(self.qkv_bias));
        let inputs = [queries, keys, keys]
            .into_iter()
            .flat_map(|width| [(Column, hidden * width), (Divided, input_bias * width)]);
        let norms = match self.qk_norm {
            None => 0,
            Some(QkNorm::Head) => 2 * head,
            Some(QkNorm::Full) => queries + keys,
        };
        tensors(inputs.chain([
            (Row, queries * hidden),
            (Whole, bias * hidden),
            (Whole, norms),
            (Divided, once(self.attention_sinks) * heads),
        ]))
    }

    fn mlp(&self, width: u64) -> Vec<Tensor> {
        let hidden = self.hidden_size.0;
        let bias = once(self.mlp_bias) * width.min(1);
        let input = [(Role::Column, hidden * width), (Role::Divided, bias * width)];
        let inputs = input.repeat(if self.gated_mlp == Some(Flag(false)) { 1 } else { 2 });
        let output = [(Role::Row, width * hidden), (Role::Whole, bias * hidden)];
        tensors(inputs.into_iter().chain(output))
    }

    fn sparse_mlp(&self) -> Vec<Tensor> {
        let hidden = self.hidden_size.0;
        let experts = self.experts();
        let width = or(self.moe_intermediate_size, self.intermediate_size.0);
        let gated_width = or(self.shared_expert_intermediate_size, 0);
        let router =
            [(Role::Column, hidden * experts), (Role::Whole, once(self.mlp_bias) * experts)];
        let of_all =
            |one: Tensor| Tensor { parameters: one.parameters * experts, routed: true, ..one };
        [
            tensors(router),
            self.mlp(width).into_iter().map(of_all).collect(),
            self.mlp(width * or(self.n_shared_experts, 0)),
            self.mlp(gated_width),
            tensors([(Role::Whole, hidden * gated_width.min(1))]),
        ]
        .concat()
    }

    /// The sum of `count` over the tensors of all layers.
    fn over_layers(&self, count: impl Fn(&Tensor) -> u64) -> u64 {
        let sparse = (0..self.layers()).filter(|&layer| self.is_sparse(layer)).count() as u64;
        let each = |sparse| self.layer(sparse).tensors().map(&count).sum::<u64>();
        sparse * each(true) + (self.layers() - sparse) * each(false)
    }

    fn outside_layers(&self) -> u64 {
        let tensors = [self.embedding(), self.head(!self.has_tied_embeddings())].concat();
        tensors.iter().map(|tensor| tensor.parameters).sum()
    }

    pub fn parameters(&self) -> u64 {
        self.outside_layers() + self.over_layers(|tensor| tensor.parameters)
    }

    /// The parameters of routed experts.
    pub fn routed_parameters(&self) -> u64 {
        self.over_layers(|tensor| u64::from(tensor.routed) * tensor.parameters)
    }

    /// The parameters that one token uses.
    pub fn active_parameters(&self) -> u64 {
        self.outside_layers() + self.over_layers(|tensor| self.active(tensor))
    }

    fn active(&self, tensor: &Tensor) -> u64 {
        match tensor.routed {
            true => tensor.parameters / self.experts().max(1) * self.experts_per_token(),
            false => tensor.parameters,
        }
    }

    /// The KV cache of one token, over all layers.
    pub fn kv_bytes_per_token(&self) -> u64 {
        let elements = match self.kv_lora_rank {
            Some(Int(cache)) => cache + or(self.qk_rope_head_dim, 0),
            None => self.kv_heads() * self.key_and_value_width(),
        };
        self.layers() * elements * ELEMENT_BYTES
    }

    /// The FLOPs of taking one token forward through a tensor.
    pub fn forward_flops(&self, tensor: &Tensor) -> u64 {
        if matches!(tensor.role, Role::Column | Role::Row) { 2 * self.active(tensor) } else { 0 }
    }

    /// The forward FLOPs of one token's scores and their sum in one layer, with causal masking.
    pub fn score_flops(&self, sequence: u64) -> u64 {
        sequence * self.num_attention_heads.0 * self.key_and_value_width()
    }

    /// The FLOPs of training on one token. Its forward pass is a third of them.
    pub fn flops_per_token(&self, sequence: u64) -> f64 {
        let head: u64 = self.head(true).iter().map(|tensor| self.forward_flops(tensor)).sum();
        let matrices = head + self.over_layers(|tensor| self.forward_flops(tensor));
        3.0 * (matrices as f64 + self.layers() as f64 * self.score_flops(sequence) as f64)
    }
}
