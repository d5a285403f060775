//! Every stated limit, in one place.

const MIB: usize = 1024 * 1024;

/// Servers in a policy.
pub const SERVERS: usize = 10_000;
/// Tools in a server.
pub const TOOLS: usize = 2_000;
/// Guards in a policy.
pub const GUARDS: usize = 1_000;
/// Commands in a policy.
pub(crate) const COMMANDS: usize = 1_000;
/// Profiles in a policy.
pub const PROFILES: usize = 1_000;
/// People who must approve a change. Lowering the setting needs them all, so a slip must be survivable.
pub(crate) const APPROVALS: u32 = 10;
/// Blocks in force.
pub const BLOCKS: usize = 10_000;
/// Bytes in a policy upload, and in the policy that a device downloads.
pub const POLICY_BYTES: usize = 128 * MIB;
/// Bytes in any other request to the registry.
pub const REQUEST_BYTES: usize = MIB;
/// Bytes in one MCP message.
pub const MESSAGE_BYTES: usize = 64 * MIB;
/// Bytes in a host's config file.
pub const CONFIG_BYTES: usize = 64 * MIB;
/// Levels of nesting in anything that Roster parses.
pub const NESTING: usize = 128;

/// Values in a policy, with YAML aliases expanded. It bounds the memory that reading one takes.
pub const VALUES: usize = 4_000_000;
/// Bytes in one text value of a policy.
pub(crate) const TEXT_BYTES: usize = 16 * 1024;

/// What a JSON text counts for against [`POLICY_BYTES`] and [`VALUES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Its length.
    pub bytes: usize,
    /// At least as many as it has values.
    pub values: usize,
}

impl Size {
    /// Measures without parsing, since a tree takes many times the memory of its text.
    pub fn of_json(text: &[u8]) -> Self {
        Self {
            bytes: text.len(),
            values: 1 + memchr::memchr3_iter(b',', b'[', b'{', text).count(),
        }
    }
}
