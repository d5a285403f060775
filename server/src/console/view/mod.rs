//! How things look. Nothing here reads the store or decides anything.

pub mod answer;
pub mod change;
pub mod chart;
pub mod diff;
pub mod forms;
pub mod layout;
pub mod rows;
mod unseen;
pub mod widgets;

use axum::http::{HeaderName, HeaderValue};
use maud::{Markup, Render, html};

use super::visit::{Reply, Visit};
use crate::api::{Refusal, Result};

/// What goes inside the frame.
#[derive(Default)]
pub struct Page {
    section: Option<Section>,
    title: String,
    /// Whether it is below its section's own page.
    is_nested: bool,
    lead: Markup,
    actions: Markup,
    body: Markup,
    pub headers: Vec<(HeaderName, HeaderValue)>,
}

/// An item of the navigation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Overview,
    Inbox,
    Catalogue,
    Shadow,
    Blocks,
    Devices,
    Rollout,
    Review,
    Audit,
}

impl Page {
    pub fn titled(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..Self::default()
        }
    }

    /// A section's own page.
    pub fn of(section: Section) -> Self {
        Self {
            section: Some(section),
            ..Self::titled(layout::item(section).label)
        }
    }

    pub fn under(section: Section, title: impl Into<String>) -> Self {
        Self {
            section: Some(section),
            is_nested: true,
            ..Self::titled(title)
        }
    }

    /// The page for a refusal that has no form to go back to.
    pub fn dead_end(visit: &Visit, refusal: &Refusal) -> Self {
        Self {
            body: html! { p { a.button href=(visit.link("/")) { "Go to the overview" } } },
            ..Self::titled(&refusal.document().title)
        }
    }

    /// The line under the title.
    pub fn lead(mut self, lead: impl Render) -> Self {
        self.lead = lead.render();
        self
    }

    /// The buttons beside the title.
    pub fn actions(mut self, actions: Markup) -> Self {
        self.actions = actions;
        self
    }

    pub fn body(mut self, body: Markup) -> Result<Reply> {
        self.body = body;
        Ok(self.into())
    }
}
