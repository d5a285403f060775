//! What takes a tool's definition: a stateless call's headers, and knowing that a call is still
//! to the tool that the shim checked.

use std::rc::Rc;

use mcp_roster_policy::{Digest, Transport, limits};
use reqwest::header::HeaderMap;

use super::{Bridge, result};
use crate::{
    error::Error,
    mcp::{Line, Object, code},
    remote::{
        catalogue::Catalogue, failure::Failure, inbox::Answer, mirror, outgoing::Request,
        session::Session,
    },
    text::excerpt,
};

impl Bridge {
    pub(super) async fn forward_stateless(&self, request: &Request) -> Answer {
        if self.endpoint.settings().transport == Transport::Sse {
            return Err(
                Error::failure("the SSE transport has no stateless revision")
                    .hint("send `initialize` first")
                    .into(),
            );
        }
        if request.tool().is_some() && self.catalogue.borrow().is_empty() {
            self.list_tools(&self.stateless, Some(request)).await?;
        }
        let (checked, headers) = (self.definition(request), self.headers(request)?);
        let mut answer = self.stateless.exchange(request, headers.clone()).await;
        // While a new version is rolled out, one replica may refuse what the others offer.
        if matches!(&answer, Err(Failure::Rejected(rejection)) if rejection.offers(request.stateless.as_deref()))
        {
            answer = self.stateless.exchange(request, headers.clone()).await;
        }
        match answer {
            Err(Failure::Rejected(rejection))
                if request.tool().is_some() && rejection.code() == Some(code::HEADER_MISMATCH) =>
            {
                self.list_tools(&self.stateless, Some(request)).await?;
                self.require_definition(request, checked)
                    .inspect_err(|_| self.inbox.announce_lists())?;
                match self.headers(request)? {
                    fresh if fresh == headers => Err(Failure::Rejected(rejection)),
                    fresh => self.stateless.exchange(request, fresh).await,
                }
            }
            Err(Failure::Rejected(rejection))
                if request.method != "server/discover" && rejection.is_other_era() =>
            {
                Err(self.give_up())
            }
            answer => answer,
        }
    }

    /// Passes on a page of `tools/list`, without the tools that a stateless client must drop.
    pub(super) fn relay_tools(&self, request: &Request, answer: Vec<u8>) {
        let page = result(&answer).unwrap_or_default();
        let listed = page
            .get("tools")
            .and_then(Object::items)
            .unwrap_or_default();
        let mut catalogue = self.catalogue.borrow_mut();
        let mut kept = listed.clone();
        kept.retain(|json| {
            let Some((name, tool)) = catalogue.learn(json) else {
                return true;
            };
            match &tool.parameters {
                Err(why) if request.stateless.is_some() => {
                    self.inbox.log(format_args!(
                        "left out the tool `{}`: {why}",
                        excerpt(&name)
                    ));
                    false
                }
                _ => true,
            }
        });
        if kept.len() == listed.len() {
            return self.inbox.write(answer);
        }
        let page = page.clone().with("tools", format!("[{}]", kept.join(",")));
        self.inbox.say(Line::response(Some(&request.id), &Ok(page)));
    }

    /// Replaces the catalogue with every page of the server's list. A stateless `cause` lends its `_meta`.
    pub(super) async fn list_tools(
        &self,
        session: &Rc<Session>,
        cause: Option<&Request>,
    ) -> Result<(), Failure> {
        let mut params = Object::default();
        if let Some(details) = cause
            .map(Request::params)
            .as_ref()
            .and_then(|params| params.get("_meta"))
        {
            params.set("_meta", details.to_owned());
            params.edit("_meta", |details| details.remove("progressToken"));
        }
        let (mut catalogue, mut bytes) = (Catalogue::default(), 0);
        for _ in 0..limits::TOOLS {
            let request = self.request("tools/list", &params);
            let answer = match session.exchange(&request, self.headers(&request)?).await {
                Err(Failure::Rejected(rejection)) if rejection.is_final() => break,
                other => other?,
            };
            let page = result(&answer).unwrap_or_default();
            for json in page
                .get("tools")
                .and_then(Object::items)
                .unwrap_or_default()
            {
                catalogue.learn(json);
            }
            bytes += answer.len();
            match page.get("nextCursor").filter(|cursor| *cursor != "\"\"") {
                Some(cursor) if bytes <= limits::MESSAGE_BYTES => {
                    params.set("cursor", cursor.to_owned())
                }
                _ => break,
            }
        }
        self.catalogue.replace(catalogue);
        Ok(())
    }

    /// The definition last listed of the tool that `request` calls.
    pub(super) fn definition(&self, request: &Request) -> Option<Digest> {
        Some(self.catalogue.borrow().get(request.tool()?)?.definition)
    }

    /// The shim let the call through on the strength of `checked`, and must judge any other itself.
    pub(super) fn require_definition(
        &self,
        request: &Request,
        checked: Option<Digest>,
    ) -> Result<(), Error> {
        if checked.is_none() || self.definition(request) == checked {
            return Ok(());
        }
        Err(Error::failure(format_args!(
            "the server has just changed or removed `{}`, so the call did not run",
            excerpt(request.tool().unwrap_or_default())
        ))
        .hint("list the tools again, and repeat the call if it still applies"))
    }

    fn headers(&self, request: &Request) -> Result<HeaderMap, Error> {
        let Some(version) = &request.stateless else {
            return Ok(HeaderMap::new());
        };
        let mut headers =
            mirror::standard_headers(version, &request.method, request.name.as_deref());
        let catalogue = self.catalogue.borrow();
        let Some(tool) = request.tool().and_then(|name| catalogue.get(name)) else {
            return Ok(headers);
        };
        let parameters = tool.parameters.as_ref().map_err(|why| {
            Error::failure(format_args!("this tool cannot be called over HTTP: {why}"))
                .hint("tell the server's owner")
        })?;
        if !parameters.is_empty() {
            let params = request.params();
            let arguments = params.get("arguments").unwrap_or("{}");
            headers.extend(
                parameters
                    .iter()
                    .filter_map(|parameter| parameter.header(arguments)),
            );
        }
        Ok(headers)
    }
}
