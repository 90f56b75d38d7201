//! The `capcard` command.

fn main() -> std::process::ExitCode {
    capcard_cli::run(std::env::args_os())
}
