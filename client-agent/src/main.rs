//! The `roster` binary.

fn main() -> std::process::ExitCode {
    mcp_roster::main()
}
