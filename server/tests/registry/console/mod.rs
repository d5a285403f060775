//! The console, through its own forms. `scripts/console` drives it in a real browser.

mod access;
mod reading;
mod review;
mod sessions;
mod writes;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::{Caller, Exchange, Reply, server};

/// Keeps cookies, and follows no redirect unasked.
#[derive(Clone)]
struct Browser {
    caller: Caller,
    cookies: BTreeMap<String, String>,
}

impl Browser {
    fn stranger(caller: &Caller) -> Self {
        Self {
            caller: caller.anonymous(),
            cookies: BTreeMap::new(),
        }
    }

    /// Signed in with the token of `person`.
    async fn of(person: &Caller) -> Self {
        let mut browser = Self::stranger(person);
        let reply = browser.sign_in(person.token.as_deref().unwrap(), "").await;
        assert_eq!(reply.status, 303, "{}", reply.text());
        browser
    }

    async fn sign_in(&mut self, token: &str, next: &str) -> Reply {
        let (path, fields) = ("/console/sign-in", [("token", token), ("next", next)]);
        let form = self.form(path, path).await;
        self.submit(&form, &fields).await
    }

    async fn send(&mut self, request: reqwest::RequestBuilder) -> Reply {
        let pairs = self
            .cookies
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let reply = request
            .header("cookie", Vec::from_iter(pairs).join("; "))
            .reply()
            .await;
        for cookie in reply.headers.get_all("set-cookie") {
            let pair = cookie.to_str().unwrap().split(';').next().unwrap();
            match pair.split_once('=').unwrap() {
                (name, "") => self.cookies.remove(name),
                (name, value) => self.cookies.insert(name.to_owned(), value.to_owned()),
            };
        }
        reply
    }

    async fn get(&mut self, path: &str) -> Reply {
        self.send(self.caller.request("GET", path)).await
    }

    async fn page(&mut self, path: &str) -> String {
        let reply = self.get(path).await;
        assert_eq!(reply.status, 200, "{path}: {}", reply.text());
        reply.text().to_owned()
    }

    /// The form at `path` that posts to `action`.
    async fn form(&mut self, path: &str, action: &str) -> Form {
        Form::find(&self.page(path).await, action)
    }

    async fn submit(&mut self, form: &Form, typed: &[(&str, &str)]) -> Reply {
        let mut fields = form.hidden.clone();
        fields.extend(
            typed
                .iter()
                .map(|(name, value)| ((*name).to_owned(), (*value).to_owned())),
        );
        self.send(self.caller.request("POST", &form.action).form(&fields))
            .await
    }

    /// Submits a form that must succeed, and gives the page that it leads to.
    async fn act(&mut self, path: &str, action: &str, typed: &[(&str, &str)]) -> String {
        let form = self.form(path, action).await;
        let reply = self.submit(&form, typed).await;
        assert_eq!(reply.status, 303, "{action}: {}", reply.text());
        self.page(reply.header("location")).await
    }
}

#[derive(Clone)]
struct Form {
    action: String,
    hidden: BTreeMap<String, String>,
}

impl Form {
    #[track_caller]
    fn find(page: &str, action: &str) -> Self {
        let start = format!("<form method=\"post\" action=\"{action}\">");
        let form = between(page, &start, "</form>").next();
        let form = form.unwrap_or_else(|| panic!("no form for {action} in {page}"));
        let inputs = between(form, "<input type=\"hidden\" name=\"", "\">");
        let pairs = inputs.map(|input| input.split_once("\" value=\"").unwrap());
        Self {
            action: action.to_owned(),
            hidden: pairs
                .map(|(name, value)| (name.to_owned(), unescaped(value)))
                .collect(),
        }
    }
}

fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start)
        .skip(1)
        .map(move |rest| rest.split(end).next().unwrap())
}

fn unescaped(html: &str) -> String {
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&amp;", "&"),
    ];
    entities
        .iter()
        .fold(html.to_owned(), |text, (entity, c)| text.replace(entity, c))
}

/// The words of a page's main part, with one space for each run of tags and spaces.
fn words(page: &str) -> String {
    let main = between(page, "<main ", "</main>").next().unwrap();
    let texts = main
        .split('<')
        .filter_map(|piece| Some(piece.split_once('>')?.1));
    unescaped(&Vec::from_iter(texts.flat_map(str::split_whitespace)).join(" "))
}

#[track_caller]
fn assert_says(page: &str, expected: &str) {
    assert!(
        words(page).contains(expected),
        "no `{expected}` in: {}",
        words(page)
    );
}

/// Everyone may search `files`, and nobody may save.
fn document(approvals: u32) -> Value {
    let mut files = server("1.0.0");
    files["tools"]["save"] = json!("write");
    json!({
        "settings": {"approvals": approvals},
        "servers": {"files": files},
        "profiles": {"everyone": {"servers": {"files": "read"}}},
    })
}

/// The same, with a lock in which `search` is described so.
fn locked(description: &str) -> Value {
    let package = json!({"version": "1.0.0", "integrity": format!("sha512-{}==", "A".repeat(86))});
    let mut document = document(0);
    document["locks"] = json!({"format": 1, "servers": {"files": [{
        "pin": {"npm": "@acme/server", "version": "1.0.0"},
        "tree": {"npm": {"@acme/server": package}},
        "instructions": [description],
        "tools": {"search": [{"name": "search", "description": description}], "save": [{"name": "save"}]},
    }]}});
    document
}

/// Enrols a machine of `user`, and gives its id with its caller.
async fn laptop(admin: &Caller, user: &str, hostname: &str) -> (String, Caller) {
    let invite = admin.invite(json!({"user": user})).await;
    let device = admin
        .device_of(&invite, json!({"hostname": hostname}))
        .await;
    (device.trust.device.clone(), device.caller)
}

/// Reports `events` as having just happened.
async fn report(device: &Caller, id: &str, mut events: Value) {
    for event in events.as_array_mut().unwrap() {
        event["at"] = json!(1);
    }
    let batch = json!({"id": id, "sent_at": 1, "events": events});
    device.post("/v1/reports", &batch).await.json();
}

fn inventory(name: &str, package: &str) -> Value {
    let entry = json!({
        "host": "cursor", "file": name, "name": name, "kind": "npm", "identifier": package,
        "version": "2.0.0", "verdict": "unapproved",
    });
    json!({"event": "inventory", "entries": [entry], "left_out": 0})
}
