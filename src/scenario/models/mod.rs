//! Transformer models: their shapes, from a Hugging Face `config.json` or a built-in name.

mod architecture;
mod built_in;
mod config_file;
mod huggingface;
mod tensors;
#[cfg(test)]
mod tests;
mod unmodelled;

pub(crate) use architecture::Architecture;
pub(super) use config_file::inline_configs;
pub(crate) use tensors::{ELEMENT_BYTES, Role, Tensor};
