//! The official clients. Each runs in a small script that takes `tools/list` and `tools/call` as
//! JSON-RPC and passes them through the SDK, so a [`Host`] drives it as it would a shim.

use super::{HANDSHAKE, Host, STATELESS};
use crate::{Laptop, Process, tools};

#[derive(Clone, Copy, Debug)]
pub enum Sdk {
    /// npm's `@modelcontextprotocol/sdk`.
    TypeScript,
    /// npm's `@modelcontextprotocol/client`.
    TypeScriptStateless,
    /// PyPI's `mcp`.
    Python,
    PythonStateless,
}

impl Sdk {
    #[track_caller]
    pub(crate) fn connect(self, laptop: &Laptop, name: &str) -> Host {
        let (era, revision) = match self {
            Self::TypeScript | Self::Python => ("handshake", HANDSHAKE),
            Self::TypeScriptStateless | Self::PythonStateless => ("stateless", STATELESS),
        };
        let mut command = match self {
            Self::TypeScript | Self::TypeScriptStateless => {
                let mut node = laptop.command("node");
                node.arg(tools::fixture("sdk_client.mjs"));
                node.arg(tools::node_clients());
                node
            }
            Self::Python | Self::PythonStateless => {
                let mut python = laptop.command(tools::venv_program("python"));
                python.arg(tools::fixture("sdk_client.py"));
                python
            }
        };
        command.arg(era).arg(tools::roster()).args(["run", name]);
        let host = laptop.host(Process::spawn(command), HANDSHAKE);
        // A client that had fallen back to the other era would prove nothing about this one.
        assert_eq!(host.wait_for("connected")["params"]["revision"], revision);
        host
    }
}
