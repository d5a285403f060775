//! The pages, each with the writes that its forms make.

pub mod approving;
pub mod assets;
pub mod audit;
pub mod blocks;
pub mod catalogue;
pub mod changes;
pub mod devices;
pub mod inbox;
pub mod overview;
pub mod proposals;
pub mod requests;
pub mod review;
pub mod rollout;
pub mod server;
pub mod shadow;
pub mod sign_in;

use std::fmt::Display;

use axum::{
    http::{StatusCode, request::Builder},
    response::Response,
};
use mcp_roster_policy::wire::Proposal;

use super::{
    session::Session,
    view::widgets::counted,
    visit::{Reply, Visit, read},
};
use crate::api::Result;

/// Goes on to `path` after a write that took effect, or to its proposal if it waits for approval.
async fn applied_or_proposed(
    session: &Session,
    answer: Response,
    path: &str,
    notice: impl Display,
) -> Result<Reply> {
    if answer.status() != StatusCode::ACCEPTED {
        return session.done(path, notice);
    }
    let proposal: Proposal = read(answer).await?;
    let needed = counted(proposal.approvals_needed.into(), "approval");
    let notice = format!("Nothing has changed yet. This is now a proposal, which needs {needed}.");
    session.done(&format!("/console/proposals/{}", proposal.id), notice)
}

/// Binds `request` to the version that the page showed. A form without one changes nothing.
fn as_shown(session: &Session, request: Builder) -> Result<Builder> {
    let absent = || Visit::malformed("the form has no `version`; load the page again");
    let version = session.number("version")?.ok_or_else(absent)?;
    Ok(request.header("if-match", version))
}
