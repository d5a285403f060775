//! The blast radius of a change.

use serde::{Deserialize, Serialize};

use crate::analysis::Trifecta;

/// Whom a change would touch if it were made now, and how.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Impact {
    /// Those whose machines would run, allow or refuse anything otherwise.
    pub touched: Crowd,
    /// How many machines are enrolled and not revoked.
    pub fleet: u64,
    /// How many days back calls count as recent.
    pub days: u64,
    /// The tools that would be taken from machines that have recently called them, most called first.
    pub lost_tools: Vec<LostTool>,
    /// The trifectas that those who have none now would get.
    pub trifectas: Vec<CompletedTrifecta>,
}

/// Some machines and their people.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Crowd {
    /// How many people. A machine with no user counts as one.
    pub people: u64,
    /// How many machines.
    pub machines: u64,
    /// The first ten people by name, and then `and N more`.
    pub who: Vec<String>,
}

/// A tool that is in use and would be refused.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LostTool {
    /// Its server.
    pub server: String,
    /// Its name.
    pub tool: String,
    /// Those who have called it and would lose it.
    pub users: Crowd,
    /// How often they have.
    pub calls: u64,
    /// When last, in RFC 3339 form.
    pub last_used: String,
}

/// Private data, untrusted content and outbound reach, newly together.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CompletedTrifecta {
    /// The profiles of those who would have it.
    pub profiles: Vec<String>,
    /// Who they are. It is empty if none of them has enrolled yet.
    pub holders: Crowd,
    /// Which servers bring which risk.
    pub servers: Trifecta,
    /// The fewest servers without which it is broken.
    pub remove: Vec<String>,
}

impl Impact {
    /// It in words, a line for each fact.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![match self.touched.machines {
            0 => format!(
                "It touches none of the {}.",
                count(self.fleet, "enrolled machine")
            ),
            machines => format!(
                "It touches {} on {machines} of {}: {}.",
                count(self.touched.people, "person"),
                count(self.fleet, "machine"),
                self.touched.who.join(", ")
            ),
        }];
        let days = count(self.days, "day");
        lines.push(match self.lost_tools.len() as u64 {
            0 => format!("Nobody loses a tool that they used in the last {days}."),
            tools => format!(
                "They lose {} that they used in the last {days}:",
                count(tools, "tool")
            ),
        });
        lines.extend(self.lost_tools.iter().map(|lost| {
            let (calls, people) = (
                count(lost.calls, "call"),
                count(lost.users.people, "person"),
            );
            let (server, tool, day) = (&lost.server, &lost.tool, &lost.last_used);
            format!("  {server}/{tool}: {calls} by {people}, last on {day:.10}")
        }));
        for CompletedTrifecta {
            profiles,
            holders,
            servers,
            remove,
        } in &self.trifectas
        {
            let whom = match holders.people {
                0 => "whoever enrols".to_owned(),
                people => count(people, "person"),
            };
            let profiles = (!profiles.is_empty())
                .then(|| format!(" (profile {})", profiles.join(", profile ")));
            let [private, untrusted, outbound] = [
                &servers.private_data,
                &servers.untrusted_content,
                &servers.outbound,
            ]
            .map(|names| Vec::from_iter(names.iter().map(|name| name.as_str())).join(", "));
            lines.extend([
                format!("It completes a trifecta for {whom}{}:", profiles.unwrap_or_default()),
                format!("  private data from {private}; untrusted content from {untrusted}; outbound reach through {outbound}"),
                format!("  removing {} would break it", remove.join(", ")),
            ]);
        }
        if self.trifectas.is_empty() {
            lines.push("It completes no trifecta.".to_owned());
        }
        // Machines name their own hosts, accounts and, in audit mode, tools.
        lines
            .iter()
            .map(|line| crate::transition::visible(line))
            .collect()
    }
}

fn count(number: u64, noun: &str) -> String {
    match (number, noun) {
        (1, _) => format!("1 {noun}"),
        (_, "person") => format!("{number} people"),
        _ => format!("{number} {noun}s"),
    }
}
