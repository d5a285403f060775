//! `roster tools` as the host of a router in this very process.

use std::{
    io::{self, IsTerminal, PipeReader, PipeWriter, Write},
    thread::{self, JoinHandle},
};

use mcp_roster_policy::limits;
use serde_json::{Value, json};

use crate::{
    cli::console::Console,
    clock,
    error::{Error, Result, Status},
    home::Home,
    mcp::{Frames, Incoming, Line, Message, Object, Outcome, Revision, RpcError, code, quote},
    shim,
    sync::Replica,
};

/// How Roster's own words begin, in an error or a failed result.
const OWN: &str = "Roster: ";

struct Connection {
    input: PipeWriter,
    output: Frames<PipeReader>,
    router: JoinHandle<Result<()>>,
}

/// The result of one of the router's three tools, as JSON text. Every server has stopped by then.
pub fn call(home: &Home, tool: &str, arguments: String, console: Console) -> Result<String> {
    let mut connection = Connection::open(home).map_err(lost)?;
    let outcome = connection.call(tool, arguments, console);
    let Connection {
        input,
        output,
        router,
    } = connection;
    drop((input, output));
    router.join().map_err(|_| lost("it has failed"))??;
    outcome?.map(|result| result.to_string()).map_err(|error| {
        let (number, message) = error.parts();
        // Having no policy is never a refusal by policy.
        let has_policy = || {
            Replica::load(home)
                .standing()
                .current(clock::now().wall)
                .is_ok()
        };
        let status = match number == Some(code::INVALID_PARAMS) && has_policy() {
            true => Status::Refused,
            false => Status::Failure,
        };
        own_error(&message, status).unwrap_or_else(|| {
            Error::failure(format_args!("the server answered with an error: {message}"))
        })
    })
}

/// The error that Roster put into `text`, if it did.
pub fn own_error(text: &str, status: Status) -> Option<Error> {
    let text = text.strip_prefix(OWN)?;
    let (message, hint) = text.rsplit_once(". Next: ").unzip();
    Some(Error {
        status,
        message: message.unwrap_or(text).to_owned(),
        hint: hint.map(str::to_owned),
    })
}

impl Connection {
    fn open(home: &Home) -> io::Result<Self> {
        let ((requests, input), (output, answers)) = (io::pipe()?, io::pipe()?);
        let home = home.clone();
        Ok(Self {
            input,
            // Room for what the router adds to a message of the largest size.
            output: Frames::new(output, 2 * limits::MESSAGE_BYTES),
            router: thread::spawn(move || shim::route_for_shell(home, requests, answers)),
        })
    }

    fn call(
        &mut self,
        tool: &str,
        arguments: String,
        console: Console,
    ) -> Result<Outcome<'static>> {
        let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
        let info = json!({"name": "roster-tools", "version": env!("CARGO_PKG_VERSION")});
        let hello = Object::default()
            .with("protocolVersion", quote(Revision::HANDSHAKE.name()))
            .with(
                "capabilities",
                if can_ask {
                    r#"{"elicitation":{}}"#
                } else {
                    "{}"
                },
            )
            .with("clientInfo", info.to_string());
        if let Err(error) = self.request(1, "initialize", &hello, console)? {
            return Ok(Err(error));
        }
        let params = Object::default()
            .with("name", quote(tool))
            .with("arguments", arguments);
        self.request(2, "tools/call", &params, console)
    }

    fn request(
        &mut self,
        id: u64,
        method: &str,
        params: &Object<'_>,
        console: Console,
    ) -> Result<Outcome<'static>> {
        let mut send = |line: Line<'_>| self.input.write_all(&line.into_bytes()).map_err(lost);
        send(Line::request(id, method, params))?;
        while let Some(frame) = self.output.next().map_err(lost)? {
            match frame.parse() {
                Incoming::One(Message::Response { outcome, .. }) => {
                    return Ok(outcome.map(Object::into_owned));
                }
                Incoming::One(Message::Request { id, method, params }) => {
                    send(Line::response(Some(&id), &reply(&method, &params, console)))?
                }
                Incoming::One(Message::Unreadable(unreadable)) => return Err(lost(unreadable.why)),
                _ => {}
            }
        }
        Err(lost("it ended before it answered"))
    }
}

/// A yes or no can be asked at the terminal. `--yes` is not one: a model could type that.
fn reply(method: &str, params: &Object<'_>, console: Console) -> Outcome<'static> {
    if method != "elicitation/create" {
        return Err(RpcError::new(
            code::UNKNOWN_METHOD,
            "a shell cannot answer that",
        ));
    }
    let schema = params
        .get("requestedSchema")
        .map(serde_json::from_str::<Value>);
    let has_no_fields = schema.is_some_and(|it| it.is_ok_and(|it| it["properties"] == json!({})));
    let question = params.text("message").unwrap_or_default();
    let is_accepted = has_no_fields && console.ask(format_args!("{question}\n"));
    let reply = match is_accepted {
        true => Object::default()
            .with("action", r#""accept""#)
            .with("content", "{}"),
        false => Object::default().with("action", r#""decline""#),
    };
    Ok(reply)
}

fn lost(cause: impl std::fmt::Display) -> Error {
    Error::failure(format_args!("cannot use the router: {cause}"))
}
