//! Fetches every page of a server's tool list. Cursors do not survive a restart, so the host gets
//! all pages as one.

use mcp_roster_policy::limits;

use super::{FromServer, Pending, ServerSession};
use crate::{
    mcp::{Object, Outcome, RpcError, code},
    shim::{
        event::Actions,
        request::{Method, Ticket},
    },
};

/// A server that returns a cursor for ever is cut off here.
const MOST_PAGES: usize = 2_500;
const MOST_TOOLS: usize = 10 * limits::TOOLS;

pub struct Listing {
    /// None if the shim asks for itself.
    pub ticket: Option<Ticket>,
    params: Object<'static>,
    tools: Vec<String>,
    pages: usize,
    bytes: usize,
    /// The list has changed since its first page was read.
    spoilt: bool,
}

impl Listing {
    pub fn new(ticket: Option<Ticket>, params: Object<'static>) -> Box<Self> {
        Box::new(Self {
            ticket,
            params,
            tools: Vec::new(),
            pages: 0,
            bytes: 0,
            spoilt: false,
        })
    }
}

impl ServerSession {
    /// Asks for the tools, unless a list is on its way.
    pub fn check_tools(&mut self, out: &mut Actions<'_>) {
        if !self
            .pending
            .values()
            .any(|pending| matches!(pending, Pending::Listing(_)))
        {
            let mut params = Object::default();
            self.persona().stamp(&mut params, self.revision(), None);
            self.request(
                Method::ListTools.name(),
                &params.clone(),
                Pending::Listing(Listing::new(None, params)),
                out,
            );
        }
    }

    pub(super) fn spoil_listings(&mut self) {
        for pending in self.pending.values_mut() {
            if let Pending::Listing(listing) = pending {
                listing.spoilt = !listing.tools.is_empty();
            }
        }
    }

    pub(super) fn next_page<'a>(
        &mut self,
        mut listing: Box<Listing>,
        page: Outcome<'_>,
        out: &mut Actions<'a>,
    ) -> Option<FromServer<'a>> {
        let ticket = listing.ticket;
        let fail = |why: &str| {
            Some(FromServer::Tools(
                ticket,
                Err(RpcError::new(
                    code::INTERNAL,
                    format_args!("the server's tool list {why}"),
                )),
            ))
        };
        let page = match page {
            Ok(page) => page,
            Err(error) => return Some(FromServer::Tools(ticket, Err(error))),
        };
        let Some(tools) = page.get("tools").and_then(Object::items) else {
            return fail("is not a list");
        };
        listing.tools.extend(tools.into_iter().map(str::to_owned));
        listing.pages += 1;
        listing.bytes += page.size();
        let mut params = listing.params.clone();
        match page.get("nextCursor").filter(|cursor| *cursor != "\"\"") {
            _ if std::mem::take(&mut listing.spoilt) => listing.tools.clear(),
            Some(cursor) => params.set("cursor", cursor.to_owned()),
            None => return Some(FromServer::Tools(ticket, Ok(listing.tools))),
        }
        if listing.pages >= MOST_PAGES
            || listing.tools.len() > MOST_TOOLS
            || listing.bytes > limits::MESSAGE_BYTES
        {
            return fail(&format!(
                "runs past {MOST_PAGES} pages, {MOST_TOOLS} tools or {} MiB",
                limits::MESSAGE_BYTES >> 20
            ));
        }
        self.request(
            Method::ListTools.name(),
            &params,
            Pending::Listing(listing),
            out,
        );
        None
    }
}
