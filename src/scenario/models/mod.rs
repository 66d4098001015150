//! Transformer models: their shapes, from a Hugging Face `config.json` or a built-in name.

mod architecture;
mod built_in;
mod config_file;
mod huggingface;
mod unmodelled;

pub(crate) use architecture::{Architecture, ELEMENT_BYTES, Layer, Role, Tensor};
pub(crate) use built_in::built_in;
pub(super) use config_file::inline_configs;
