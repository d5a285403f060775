//! Every stated limit, in one place.

const MIB: usize = 1024 * 1024;

/// Servers in a policy.
pub const SERVERS: usize = 10_000;
/// Tools in a server.
pub const TOOLS: usize = 2_000;
/// Bytes in a policy upload, and in the policy that a device downloads.
pub const POLICY_BYTES: usize = 128 * MIB;
/// Bytes in any other request to the registry.
pub const REQUEST_BYTES: usize = MIB;
/// Bytes in one MCP message.
pub const MESSAGE_BYTES: usize = 64 * MIB;
/// Levels of nesting in anything that Roster parses.
pub const NESTING: usize = 128;

/// Values in a policy, with YAML aliases expanded. It bounds the memory that reading one takes.
pub(crate) const VALUES: usize = 4_000_000;
/// Bytes in one text value of a policy.
pub(crate) const TEXT_BYTES: usize = 16 * 1024;
