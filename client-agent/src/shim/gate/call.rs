//! The checks on a tool call that are made last, when its server is ready to take it: the tool's
//! definition, the arguments, and the user's consent.

use mcp_roster_policy::{Capability, Decision, Mode, OnChange, Source, report::CallDecision};

use super::{Admitted, Gate, Permit, arguments::Rules, consent};
use crate::{
    error::Error,
    mcp::{Object, RpcError, code},
    reports,
    shim::{
        event::{Action, Actions},
        request::{Method, Request},
    },
    sync::Grant,
    text::excerpt,
};

pub enum Clearance<'a> {
    Pass(Permit<'a>),
    /// The server's tools must be listed first.
    Unverified(Request<'a>),
    /// The user must be asked, with these `params` of `elicitation/create`.
    Ask(Request<'a>, Object<'static>),
    /// The tool is not there for this host.
    Withheld(Request<'a>, RpcError),
    /// This call is refused, though another might pass, so the model should hear why.
    Refused(Request<'a>, Error),
}

impl Gate {
    pub fn clear<'a>(&mut self, admitted: Admitted<'a>, out: &mut Actions<'_>) -> Clearance<'a> {
        let mut audited = None;
        let clearance = self.judge_call(admitted, &mut audited);
        let (request, decision) = match &clearance {
            Clearance::Pass(permit) if audited.is_some() => {
                (permit.request(), CallDecision::Audited)
            }
            Clearance::Pass(permit) if permit.request().consented => {
                (permit.request(), CallDecision::Asked)
            }
            Clearance::Pass(permit) => (permit.request(), CallDecision::Allowed),
            Clearance::Withheld(request, _) => (request, CallDecision::Withheld),
            Clearance::Refused(request, _) => (request, CallDecision::Refused),
            Clearance::Unverified(_) | Clearance::Ask(..) => return clearance,
        };
        out.extend(audited.map(|why| Action::Log(format!("audit mode let this through: {why}"))));
        out.extend(self.record(request, decision));
        clearance
    }

    /// The report of what became of `request`, if it is a call. One that comes round again with the
    /// input that its server asked for has been counted.
    pub fn record(&self, request: &Request<'_>, decision: CallDecision) -> Option<Action<'static>> {
        let is_counted = request.rounds > 0 && decision.went_through();
        (request.method == Method::CallTool && !is_counted).then(|| {
            let tool = request.params.text("name").unwrap_or_default();
            reports::call(self.name.as_str(), &tool, decision).into()
        })
    }

    /// `audited` gets the objection that audit mode overrides.
    fn judge_call<'a>(
        &mut self,
        admitted: Admitted<'a>,
        audited: &mut Option<String>,
    ) -> Clearance<'a> {
        let (request, may_sample) = (admitted.0, self.has(Capability::Sampling));
        let (Method::CallTool, Some(Ok(grant))) = (request.method, &self.verdict) else {
            return Clearance::Pass(Permit {
                request,
                may_sample,
            });
        };
        let (name, tool) = (&self.name, request.params.text("name").unwrap_or_default());
        if let Some(definitions) = self
            .definitions
            .as_ref()
            .filter(|_| grant.server.on_change != OnChange::Report)
        {
            if !definitions.is_fresh() {
                return Clearance::Unverified(request);
            }
            if let Some(doubt) = definitions.doubt(&tool) {
                let refusal = Error::refused(format_args!(
                    "`{}` on `{name}` is withheld: {doubt}",
                    excerpt(&tool)
                ))
                .hint(format_args!(
                    "ask {} to review it with `roster policy lock --only {name}`, which also says if it needs `varies`",
                    grant.contact()
                ));
                return Clearance::Withheld(request, RpcError::new(code::INVALID_PARAMS, refusal));
            }
        }

        let rule = grant.server.tools.get(tool.as_ref());
        let mut objection = grant.permit_tool(name, &tool);
        if let Some(rule) = rule.filter(|rule| objection.is_ok() && !rule.arguments.is_empty()) {
            let local = !matches!(grant.server.launch.source, Source::Url(_) | Source::Oci(_));
            let rules = self
                .rules
                .entry(tool.to_string())
                .or_insert_with(|| Rules::new(rule, local, &*self.machine));
            let arguments = request.params.get("arguments").unwrap_or("{}");
            let checked = rules
                .as_ref()
                .map_err(Clone::clone)
                .and_then(|rules| rules.check(arguments, &*self.machine));
            objection = checked.map_err(|why| {
                refusal(self.name.as_str(), &tool, grant, &why).hint(format_args!(
                    "change the call, or ask {} to change the rule",
                    grant.contact()
                ))
            });
        }
        let asks = rule.is_some_and(|rule| rule.decision == Decision::Ask) && !request.consented;
        match objection {
            Err(error) if grant.settings.mode != Mode::Audit => {
                return Clearance::Refused(request, error);
            }
            Err(error) => *audited = Some(error.message),
            Ok(()) if asks && grant.settings.mode == Mode::Audit => {
                *audited = Some(format!("`{tool}` on `{name}` needs the user's consent"));
            }
            Ok(()) if asks => {
                let why = match consent::question(
                    name.as_str(),
                    &tool,
                    request.params.get("arguments"),
                ) {
                    Some(question) if request.client.can_show_forms() => {
                        return Clearance::Ask(request, question);
                    }
                    Some(_) => {
                        "it needs the user's consent each time, and this host cannot ask for it (it has no MCP elicitation)"
                    }
                    None => {
                        "it needs the user's consent, and has too many arguments to show them all"
                    }
                };
                let error = refusal(name.as_str(), &tool, grant, why).hint(format_args!(
                    "make the call in a way that the user can be asked about, or ask {} to allow the tool",
                    grant.contact()
                ));
                return Clearance::Refused(request, error);
            }
            Ok(()) => {}
        }
        Clearance::Pass(Permit {
            request,
            may_sample,
        })
    }
}

fn refusal(name: &str, tool: &str, grant: &Grant, why: &str) -> Error {
    Error::refused(format_args!(
        "this call of `{tool}` on `{name}` is refused: {why} (revision {})",
        grant.revision
    ))
}
