//! Transformer models: their shapes, from a Hugging Face `config.json` or a built-in name.

mod architecture;
mod built_in;
mod config_file;
mod huggingface;
#[cfg(test)]
mod tests;
mod unmodelled;

pub(crate) use architecture::{Architecture, ELEMENT_BYTES, Role, Tensor};
pub(super) use config_file::inline_configs;
