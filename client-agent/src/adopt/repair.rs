//! Puts right an entry that runs the shim already.

use std::path::Path;

use serde_json::Value;

use super::{
    Action, Adoption, Decision,
    adoption::{HOME_VARIABLE, Opened},
    body,
    fit::Fit,
};
use crate::hosts::{Entry, Identity, Target, Verdict, redirection};

impl Adoption<'_> {
    /// Takes redirections out of a shim's entry, follows a `roster` that has moved, and passes on what the policy now needs.
    pub(super) fn repair(
        &self,
        opened: &Opened<'_>,
        entry: &Entry,
        identity: &Identity,
        mut decision: Decision,
    ) -> (Decision, Option<Value>) {
        // A wrapper may be what supplies its secrets, or confines it.
        if !identity.options.besides.is_empty() {
            decision.leftovers.clone_from(&identity.options.besides);
            let hint = "dropping that could widen access: have the entry run the shim alone, with its variables in `env`";
            return (decision.clone().leave(decision.reason, hint), None);
        }
        let server = decision
            .server
            .as_ref()
            .and_then(|name| self.catalogue.server(name));
        let mut fit = Fit {
            env: identity.env.clone(),
            ..Fit::default()
        };
        if fit
            .env
            .get(HOME_VARIABLE)
            .is_some_and(|it| Path::new(it) == self.home.root())
        {
            let hint = "Roster's folder is best left at ~/.roster, or linked from there; then remove the variable";
            return (decision.clone().leave(decision.reason, hint), None);
        }
        let redirections = redirection::differences(identity, server);
        fit.env.retain(|name, _| {
            !redirections
                .iter()
                .any(|it| it.field.strip_prefix("env.") == Some(name))
        });
        let location = identity.location.as_deref().unwrap_or_default();
        let is_misplaced = location != self.program
            && ((Path::new(location).is_absolute() && !Path::new(location).exists())
                || (self.is_prescribed && !opened.is_shared));
        let is_drifted = decision.verdict == Some(Verdict::Drifted);
        let argv = match (&entry.target, &identity.identifier) {
            (Target::Program(program), _) if !is_misplaced && !is_drifted => {
                fit.env.clone_from(&program.env);
                [std::slice::from_ref(&program.command), &program.args].concat()
            }
            (_, Some(name)) => {
                let extra = (!identity.args.is_empty()).then(|| "--".to_owned());
                let start = [self.command(opened), "run".to_owned(), name.clone()];
                start
                    .into_iter()
                    .chain(extra)
                    .chain(identity.args.clone())
                    .collect()
            }
            (_, None) => [
                &[self.command(opened), "router".to_owned()],
                &identity.args[..],
            ]
            .concat(),
        };
        let as_it_is = body::rewritten(entry, &argv, &fit);
        let hint = match identity.router_key() {
            Some(_) => self.pass_on_all(opened, &mut fit),
            None => server.and_then(|server| self.pass_on(opened, server, &mut fit)),
        };
        let new = body::rewritten(entry, &argv, &fit);
        if new != entry.body && (is_drifted || is_misplaced || new != as_it_is) {
            (decision.action, decision.hint) = (Action::Repair, hint);
            decision.reason = match (is_drifted, is_misplaced) {
                (true, _) => format!("loses a redirection ({})", decision.reason),
                (_, true) => format!("starts the shim as {}", argv[0]),
                _ => "passes on the variables that the shim needs".to_owned(),
            };
        }
        (decision, Some(new))
    }
}
