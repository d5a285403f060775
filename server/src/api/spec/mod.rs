//! The OpenAPI description: what the handlers declare, and what all routes of a kind share.

use std::sync::LazyLock;

use mcp_roster_policy::wire::ProblemDocument;
use serde_json::{Map, Value, json};
use utoipa::OpenApi;

use super::problem;
use crate::auth::Role;

/// The whole description.
pub static SPEC: LazyLock<Value> = LazyLock::new(build);

/// The policy has a hand-written reader, so there is no type to derive its schema from.
const POLICY_SCHEMAS: &str = include_str!("policy.json");

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Roster registry",
        description = "Publishes which MCP servers an organisation's AI tools may run. Requests carry \
                       `Authorization: Bearer TOKEN`, and errors are RFC 9457 problem documents.",
    ),
    tags(
        (name = "Policy", description = "What may run."),
        (name = "Catalogue", description = "The official MCP Registry API, for clients that do not run the agent."),
        (name = "Approvals", description = "Changes that wait for other people, and exceptions."),
        (name = "History", description = "What was done, and by whom."),
        (name = "Review", description = "The questions of a security review."),
        (name = "People", description = "Tokens and sign-in."),
        (name = "Devices", description = "How machines join and follow the policy."),
        (name = "Operations", description = "Probes, and this description."),
    ),
    components(schemas(ProblemDocument)),
)]
struct Outline;

/// The part that no route declares.
pub fn outline() -> utoipa::openapi::OpenApi {
    Outline::openapi()
}

fn build() -> Value {
    let mut spec = json!(super::routes().into_openapi());
    let bearer = |about| json!({"type": "http", "scheme": "bearer", "description": about});
    spec["components"]["securitySchemes"] = json!({
        "admin": bearer("`roster_admin_…`, from `admin.token` or `roster-server admin-token`. It may do everything."),
        "publisher": bearer("`roster_admin_…` with the role `publisher`. It may read, publish and block."),
        "approver": bearer("`roster_admin_…` with the role `approver`. It may read, and decide on proposals and requests."),
        "auditor": bearer("`roster_admin_…` with the role `auditor`. It may only read."),
        "device": bearer("`roster_device_…`, from enrolment."),
        "invite": bearer("`roster_invite_…`, the secret inside an invite."),
    });
    let schemas: Map<String, Value> =
        serde_json::from_str(POLICY_SCHEMAS).expect("policy.json is an object");
    for (name, schema) in schemas {
        spec["components"]["schemas"][name] = schema;
    }
    members(&mut spec["paths"])
        .flat_map(members)
        .for_each(complete);
    spec.sort_all_objects();
    spec
}

/// Adds the answers and headers that follow from what an operation declares.
fn complete(operation: &mut Value) {
    admit_stronger_roles(operation);
    let has = |key| operation.get(key).is_some();
    let (guarded, has_body, has_parameters) =
        (has("security"), has("requestBody"), has("parameters"));
    // A bare 304 stands for the usual one, to `If-None-Match`.
    let is_tagged = operation["responses"]["304"]
        .as_object()
        .is_some_and(|answer| answer.get("description").is_none_or(|text| text == ""));
    let declares = |status| operation["responses"].get(status).is_some();
    let is_conditional = declares("412");
    let errors = [
        (
            "400",
            has_body || has_parameters,
            "The request cannot be read",
        ),
        (
            "401",
            guarded,
            "The token is missing, unknown, expired, revoked or used up",
        ),
        (
            "403",
            guarded,
            "The token is of another kind, or its role is too low",
        ),
        (
            "403",
            !guarded && declares("403"),
            "The sign-in was refused",
        ),
        (
            "429",
            declares("429"),
            "There were too many attempts; see `Retry-After`",
        ),
        (
            "502",
            declares("502"),
            "The identity provider cannot be used",
        ),
        ("404", declares("404"), "There is no such thing"),
        (
            "409",
            declares("409"),
            "Its present state does not allow this",
        ),
        ("408", has_body, "The body stopped coming"),
        ("409", declares("409"), "It does not fit the present state"),
        (
            "409",
            declares("409"),
            "It conflicts with what has happened before",
        ),
        (
            "412",
            is_conditional,
            "The precondition failed; `changes` says what others changed",
        ),
        (
            "413",
            has_body,
            "The body, or the policy that it would make, is too large",
        ),
        (
            "422",
            has_body,
            "The body is invalid; for a policy, `errors` lists each fault",
        ),
        (
            "503",
            guarded || declares("503"),
            "The database is unavailable, or the registry is suspended; see `Retry-After`",
        ),
    ];
    for (status, _, description) in errors.into_iter().filter(|(_, applies, _)| *applies) {
        let schema = json!({"schema": {"$ref": "#/components/schemas/ProblemDocument"}});
        operation["responses"][status] =
            json!({"description": description, "content": {problem::MEDIA_TYPE: schema}});
    }
    // A bare 202 stands for a proposal.
    if let Some(answer) = operation["responses"].get_mut("202")
        && answer.get("content").is_none()
    {
        let schema = json!({"schema": {"$ref": "#/components/schemas/Proposal"}});
        *answer = json!({"description": "Other people must approve it first", "content": {"application/json": schema}});
    }
    if is_conditional {
        add_header(
            operation,
            "If-Match",
            "Change nothing unless this is the current `ETag`.",
        );
    }
    if is_tagged {
        add_header(
            operation,
            "If-None-Match",
            "Answer 304 if this is the current `ETag`.",
        );
        operation["responses"]["200"]["headers"]["ETag"] = json!({"schema": {"type": "string"}});
        operation["responses"]["304"]["description"] = json!("It has not changed");
    }
}

/// An operation declares the weakest role that may call it. The spec lists all that may.
fn admit_stronger_roles(operation: &mut Value) {
    let Some(Value::Array(alternatives)) = operation.get_mut("security") else {
        return;
    };
    let declares = |role: Role| {
        alternatives
            .iter()
            .any(|one| one.get(role.name()).is_some())
    };
    let admitted = Role::ALL
        .into_iter()
        .filter(|role| {
            Role::ALL
                .into_iter()
                .any(|weaker| role.covers(weaker) && declares(weaker))
        })
        .map(|role| json!({role.name(): []}));
    let others = alternatives
        .iter()
        .filter(|one| Role::ALL.iter().all(|role| one.get(role.name()).is_none()));
    *alternatives = admitted.chain(others.cloned()).collect();
}

fn add_header(operation: &mut Value, name: &str, description: &str) {
    let header = json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}});
    match &mut operation["parameters"] {
        Value::Array(parameters) => parameters.push(header),
        absent => *absent = json!([header]),
    }
}

fn members(object: &mut Value) -> impl Iterator<Item = &mut Value> {
    object.as_object_mut().into_iter().flat_map(Map::values_mut)
}
