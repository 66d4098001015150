//! The simulator as its users meet it: through the library and through the program.

mod allocation;
mod bad_input;
mod behaviour;
mod capture;
mod command_line;
mod import;
mod settings;
mod shipped;
mod stepping;
mod support;
mod validation;
