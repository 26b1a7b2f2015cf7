//! The `planeflow` command, with the built-in stages.

fn main() -> std::process::ExitCode {
    planeflow_cli::main()
}
