//! The audit log as a review reads it: narrowed by person, action, target and time, and as a sheet.

use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use super::{Filter, Result, ReviewError, Table, Window, column, time};
use crate::{
    clock,
    store::{AuditFilter, AuditLine},
};

/// Which rows of the audit log are wanted. An empty parameter counts as absent.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Trail {
    /// Only the rows whose person holds this text, in any letter case.
    pub user: Option<String>,
    /// The same for the action, such as `block` or `block.add`.
    pub action: Option<String>,
    /// The same for the target.
    pub target: Option<String>,
    /// Only the rows from then on: a date (in UTC), an RFC 3339 time, or how long ago, such as `7d`.
    pub since: Option<String>,
    /// Only the rows up to then, in the same forms.
    pub at: Option<String>,
}

impl Trail {
    pub const NAMES: [&str; 5] = ["user", "action", "target", "since", "at"];

    pub fn filter(&self) -> Result<AuditFilter> {
        let [user, action, target, since, at] = [
            &self.user,
            &self.action,
            &self.target,
            &self.since,
            &self.at,
        ]
        .map(|value| value.as_deref().map(str::trim).filter(|it| !it.is_empty()));
        let words = [user, action, target].map(|it| it.unwrap_or_default().to_owned());
        if words
            .iter()
            .any(|text| text.len() > 512 || text.contains('\0'))
        {
            let fault = "a filter holds a NUL, or more than 512 bytes";
            return Err(ReviewError::Malformed(fault.to_owned()));
        }
        let (since, at) = Window::asked(since, at, clock::now()).map_err(ReviewError::Malformed)?;
        let at = at.map(|moment| moment.at);
        Ok(AuditFilter { words, since, at })
    }

    /// `lines` as CSV.
    pub fn sheet(lines: &[AuditLine]) -> String {
        let columns = [
            column::number("id"),
            column::time("at"),
            column::text("actor"),
            column::text("action"),
            column::text("target"),
            column::number("revision"),
            column::text("summary"),
        ];
        let cells = |line: &AuditLine| {
            [
                json!(line.id),
                time(line.at),
                json!(line.actor),
                json!(line.action),
                json!(line.target),
                json!(line.revision),
                json!(line.summary),
            ]
        };
        Table::new(&Filter::everything(0), 0, columns, lines, cells)
            .summary("")
            .csv()
    }
}
