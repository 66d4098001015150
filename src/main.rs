//! The `rocelab` program.

fn main() -> std::process::ExitCode {
    rocelab::cli::main()
}
