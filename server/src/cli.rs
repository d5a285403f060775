//! The command line.

use std::{
    io::{self, Write},
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    path::{Path, PathBuf},
};

use clap::{
    Args, CommandFactory, Parser, Subcommand, builder::BoolishValueParser, error::ErrorKind,
};
use clap_complete::Shell;
use ipnet::IpNet;
use mcp_roster_policy::{Digest, Span};

use crate::{
    address::PublicUrl,
    auth::{Label, Role},
    operations, sso,
    store::Location,
    tls::Transport,
};

/// What the command line asks for.
pub enum Command {
    Serve(Serve),
    AdminToken(Storage, AdminToken),
    Operate(Storage, operations::Operation),
    Health(Serve),
    Completions(Shell),
    ManPages(PathBuf),
}

/// Where the registry keeps its state.
pub struct Storage {
    pub data_dir: PathBuf,
    pub database: Location,
    pub key_file: PathBuf,
}

/// How to serve.
pub struct Serve {
    pub storage: Storage,
    pub listen: SocketAddr,
    pub public_url: Option<PublicUrl>,
    pub transport: Transport,
    pub trusted_proxies: Vec<IpNet>,
    pub sso: Box<sso::Settings>,
    pub metrics_token: Option<Digest>,
    pub retention: Span,
}

/// The token to make.
#[derive(Args)]
pub struct AdminToken {
    /// The person whom the token acts as, and whom the audit log will name
    #[arg(long = "for", value_name = "PERSON")]
    pub person: Label,
    /// What the token may do
    #[arg(long, default_value = "admin", ignore_case = true)]
    pub role: Role,
    /// How long it works, such as 12h or 90d [default: for good]
    #[arg(long, value_name = "SPAN")]
    pub expires_in: Option<Span>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// Reads the arguments and variables. Bad usage ends the process with status 2.
pub fn parse() -> Command {
    Arguments::parse().into_command().unwrap_or_else(|fault| {
        Arguments::command()
            .error(ErrorKind::ValueValidation, fault)
            .exit()
    })
}

pub fn print_completions(shell: Shell) -> io::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(
        shell,
        &mut Arguments::command(),
        "roster-server",
        &mut script,
    );
    io::stdout().write_all(&script)
}

pub fn write_man_pages(folder: &Path) -> io::Result<()> {
    clap_mangen::generate_to(Arguments::command(), folder)
}

/// The Roster registry: publishes which MCP servers an organisation's AI tools may run
#[derive(Parser)]
#[command(name = "roster-server", version)]
struct Arguments {
    /// The folder for the key file, ca.pem, admin.token and the default database
    #[arg(
        long,
        value_name = "DIR",
        default_value = "./roster-data",
        global = true
    )]
    #[arg(env = "ROSTER_SERVER_DATA_DIR", hide_env_values = true)]
    data_dir: PathBuf,

    /// The address to listen on; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443", value_parser = socket_address)]
    #[arg(env = "ROSTER_SERVER_LISTEN", hide_env_values = true)]
    listen: SocketAddr,

    // Both URLs are checked later, since clap would repeat a bad one, password and all.
    /// The address that machines use, which invites carry [default: the one listened on]
    #[arg(long, value_name = "URL")]
    #[arg(env = "ROSTER_SERVER_PUBLIC_URL", hide_env_values = true)]
    public_url: Option<String>,

    /// postgres://USER:PASSWORD@HOST/NAME, or sqlite:FILE [default: sqlite:DIR/roster.db]
    #[arg(long, value_name = "URL", global = true)]
    #[arg(env = "ROSTER_SERVER_DATABASE_URL", hide_env_values = true)]
    database_url: Option<String>,

    /// The key that the database's keys are encrypted under, which replicas share [default: DIR/secret.key]
    #[arg(long, value_name = "FILE", global = true)]
    #[arg(env = "ROSTER_SERVER_KEY_FILE", hide_env_values = true)]
    key_file: Option<PathBuf>,

    /// A PEM certificate chain to serve, reloaded when it changes [default: from the registry's own CA]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    #[arg(env = "ROSTER_SERVER_TLS_CERT", hide_env_values = true)]
    tls_cert: Option<PathBuf>,

    /// The PEM private key of --tls-cert
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    #[arg(env = "ROSTER_SERVER_TLS_KEY", hide_env_values = true)]
    tls_key: Option<PathBuf>,

    /// The private CA that issued --tls-cert, for machines to trust when they enrol
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    #[arg(env = "ROSTER_SERVER_TLS_CA", hide_env_values = true)]
    tls_ca: Option<PathBuf>,

    /// Serve without TLS, behind a proxy that provides it
    #[arg(long, value_parser = BoolishValueParser::new())]
    #[arg(env = "ROSTER_SERVER_PLAIN_HTTP", hide_env_values = true)]
    plain_http: bool,

    /// A bearer token for /metrics to ask for [default: anyone may read them]
    #[arg(long, value_name = "TOKEN")]
    #[arg(env = "ROSTER_SERVER_METRICS_TOKEN", hide_env_values = true)]
    metrics_token: Option<String>,

    /// How long machines' reports are kept
    #[arg(long, value_name = "SPAN", default_value = "400d")]
    #[arg(env = "ROSTER_SERVER_RETENTION", hide_env_values = true)]
    retention: Span,

    /// A proxy whose X-Forwarded-For is believed, such as 10.0.0.0/8; repeat it, or use commas
    #[arg(long, value_name = "ADDRESSES", value_delimiter = ',', value_parser = network)]
    #[arg(env = "ROSTER_SERVER_TRUSTED_PROXY", hide_env_values = true)]
    trusted_proxy: Vec<IpNet>,

    #[command(flatten)]
    sso: Box<sso::Settings>,

    #[command(subcommand)]
    operation: Option<Operation>,
}

#[derive(Subcommand)]
enum Operation {
    /// Print a new token for a person; works while the registry runs
    AdminToken(AdminToken),
    /// Exit with 0 if the registry that runs with the flags before this word is ready
    Health,
    /// Print the script by which a shell completes these commands
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Write the man pages into a folder
    #[command(hide = true)]
    ManPages { folder: PathBuf },
    #[command(flatten)]
    Other(operations::Operation),
}

impl Arguments {
    fn into_command(self) -> Result<Command, &'static str> {
        let database = match &self.database_url {
            Some(url) => url.parse()?,
            None => Location::Sqlite(self.data_dir.join("roster.db")),
        };
        let storage = Storage {
            key_file: (self.key_file).unwrap_or_else(|| self.data_dir.join("secret.key")),
            data_dir: self.data_dir,
            database,
        };
        let run = match self.operation {
            Some(Operation::AdminToken(options)) => {
                return Ok(Command::AdminToken(storage, options));
            }
            Some(Operation::Other(operation)) => return Ok(Command::Operate(storage, operation)),
            Some(Operation::Completions { shell }) => return Ok(Command::Completions(shell)),
            Some(Operation::ManPages { folder }) => return Ok(Command::ManPages(folder)),
            Some(Operation::Health) => Command::Health,
            None => Command::Serve,
        };
        let metrics_token = self.metrics_token.as_deref().map(str::trim);
        if metrics_token == Some("") {
            return Err("--metrics-token is empty; give a token, or leave it unset");
        }
        self.sso.check()?;
        // Not clap's `conflicts_with`, which also counts ROSTER_SERVER_PLAIN_HTTP=false.
        let transport = match (self.tls_cert.zip(self.tls_key), self.plain_http) {
            (Some(_), true) => return Err("--plain-http cannot be used with --tls-cert"),
            (Some((chain, key)), false) => Transport::Given {
                chain,
                key,
                ca: self.tls_ca,
            },
            (None, true) => Transport::Plain,
            (None, false) => Transport::OwnCa,
        };
        Ok(run(Serve {
            storage,
            listen: self.listen,
            public_url: self.public_url.map(|url| url.parse()).transpose()?,
            transport,
            trusted_proxies: self.trusted_proxy,
            sso: self.sso,
            metrics_token: metrics_token.map(Digest::of),
            retention: self.retention,
        }))
    }
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let one = text.parse::<IpAddr>().map(IpNet::from);
    one.or_else(|_| text.parse())
        .map_err(|_| "give an address or a range, such as 127.0.0.1 or 10.0.0.0/8")
}

fn socket_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs()
        .ok()
        .and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6))
        .ok_or("give an address and a port, such as 127.0.0.1:8443 or [::]:8443")
}
