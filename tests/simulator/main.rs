//! The simulator as its users meet it: through the library and through the program.

mod allocation;
mod bad_input;
mod behaviour;
mod command_line;
mod settings;
mod shipped;
mod stepping;
mod support;
