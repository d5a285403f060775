use mcp_roster_policy::{Policy, Problem, Syntax, limits};

use crate::FILES;

fn problems(text: &str, syntax: Syntax) -> Vec<Problem> {
    Policy::read(text.as_bytes(), syntax)
        .expect_err(text)
        .into()
}

#[track_caller]
fn only_problem(text: &str) -> String {
    let problems = problems(text, Syntax::Yaml);
    assert_eq!(problems.len(), 1, "{text}\n{problems:#?}");
    problems[0].to_string()
}

#[track_caller]
pub fn assert_refused(text: &str, expected: &str) {
    let problem = only_problem(text);
    assert!(problem.contains(expected), "{text}\n{problem}");
}

#[test]
fn a_version_must_be_exact() {
    for (version, expected) in [
        (
            "^1.2.3",
            "line 4: servers.files.version: `^1.2.3` is a range",
        ),
        ("'>=1 <2'", "is a range"),
        ("1.x", "is a range"),
        ("'*'", "is a range"),
        ("*", "no wildcards"),
        ("latest", "`latest` is a tag"),
        ("LATEST", "is a tag"),
        ("1.2", "three numbers"),
        ("v1.2.3", "no `v`"),
        ("${V}", "holds a variable"),
        ("", "`version` is missing"),
    ] {
        assert_refused(&FILES.replace("2026.8.31", version), expected);
    }
    assert_refused(
        "servers: {a: {pypi: a, version: 1.0.*, tools: {t: read}}}",
        "is a range",
    );
    assert_refused(
        "servers: {a: {pypi: a, version: one, tools: {t: read}}}",
        "PEP 440",
    );
    assert_refused(
        "servers: {a: {command: /a, version: latest, tools: {t: read}}}",
        "is a tag",
    );
}

#[test]
fn tools_must_be_listed_by_name() {
    for (tools, expected) in [
        ("{'*': read}", "wildcards are not allowed"),
        ("{read_*: read}", "wildcards are not allowed"),
        ("'*'", "no wildcards"),
        ("[a, b]", "tools are a map"),
        ("{}", "no tools are listed"),
        ("[]", "no tools are listed"),
        ("", "`tools` is missing"),
        ("{a: }", "say what the tool may do"),
        ("{a: allow}", "write one of `read`, `write`, `deny`"),
        ("{a: {decision: allow}}", "`access` is missing"),
        ("{a: {access: read, decision: }}", "found nothing"),
        ("{\"a\\u200b\": read}", "visible characters"),
    ] {
        assert_refused(
            &FILES.replace("\n      read_text_file: read", &format!(" {tools}")),
            expected,
        );
    }
}

#[test]
fn a_misspelt_key_gets_one_error_with_the_nearest_key() {
    for (key, slip) in [
        ("tools", "tool"),
        ("version", "verison"),
        ("npm", "nmp"),
        ("servers", "server"),
    ] {
        assert_refused(
            &FILES.replacen(key, slip, 1),
            &format!("unknown key `{slip}`; did you mean `{key}`?"),
        );
    }
    assert_refused(
        &format!("{FILES}    colour: red\n"),
        "the keys here are `description`",
    );
}

#[test]
fn a_literal_secret_is_refused_and_never_repeated() {
    let secret = "Zq81xW73kLm29Pd04Rt56Yv18Bn37Hc5";
    for line in [
        "env: {API_TOKEN: $S}",
        "env: {PGPASSWORD: $S}",
        "env: {OTHER: ghp_$S}",
        "env: {A: '${API_KEY:-$S}'}",
        "env: {A: '${B:-ghp_$S}'}",
        "env: {ghp_$S: a}",
        "env: {DATABASE: 'postgres://app:$S@db/x'}",
        "args: [--api-key, $S]",
        "args: [--token=$S]",
        "args: [--header, 'Authorization: Bearer $S']",
        "args: ['https://example.com/mcp?api_key=$S']",
        "description: use sk-$S",
    ] {
        let problem = only_problem(&format!("{FILES}    {}\n", line.replace("$S", secret)));
        assert!(
            problem.contains("literal secret") && !problem.contains(secret),
            "{problem}"
        );
    }
}

#[test]
fn a_server_has_one_source_and_only_its_keys() {
    assert_refused(
        &format!("{FILES}    pypi: files\n"),
        "exactly one source, but this one has `npm`, `pypi`",
    );
    assert_refused(
        &format!("{FILES}    url: https://example.com\n"),
        "exactly one source",
    );
    assert_refused(
        &format!("{FILES}    extras: [a]\n"),
        "`extras` does not apply to a `npm` source",
    );
    assert_refused(
        "servers: {a: {version: 1.0.0, tools: {t: read}}}",
        "there is no source",
    );
}

#[test]
fn a_source_cannot_be_a_flag_a_path_or_a_variable() {
    for source in [
        "npm: --registry=x",
        "npm: ../a",
        "npm: a@1.0.0",
        "npm: a.tgz",
        "npm: user/repo",
        "pypi: -e",
        "pypi: a==1",
        "command: ./a",
        "command: node a.js",
    ] {
        assert_refused(
            &format!("servers: {{a: {{{source}, version: 1.0.0, tools: {{t: read}}}}}}"),
            "is not a",
        );
    }
    assert_refused(
        "servers: {a: {command: '${X}/a', version: 1, tools: {t: read}}}",
        "not expanded in `command`",
    );
    assert_refused(
        "servers: {a: {pypi: a, with: ['b @ https://x.example/b'], version: 1, tools: {t: read}}}",
        "optional bounds",
    );
}

#[test]
fn a_name_appears_once_and_suits_every_host() {
    let entry = FILES.strip_prefix("servers:\n").unwrap();
    assert_refused(
        &format!("{FILES}{entry}"),
        "line 7: servers.files: duplicate name `files`: it is already on line 2",
    );
    assert_refused(
        &format!("{FILES}      read_text_file: write\n"),
        "duplicate name `read_text_file`",
    );
    assert_refused(
        &format!("{FILES}    Version: 1.0.0\n"),
        "duplicate name `version`",
    );
    assert_refused(&FILES.replace("  files:", "  My_Files:"), "try `my-files`");
    let json = problems("{\"servers\": {},\n\"servers\": {}}", Syntax::Json);
    assert_eq!(
        json[0].to_string(),
        "line 2: servers: duplicate name `servers`: it is already on line 1; keep one"
    );
}

#[test]
fn container_flags_cannot_replace_the_image_or_expose_a_variable() {
    for (flags, expected) in [
        ("[--network=none, other/image]", "take it for the image"),
        ("[-e, 'TOKEN=${TOKEN}']", "declare the variable under `env`"),
        ("[--name=mine]", "Roster names the container"),
        ("[-it]", "over its stdio"),
    ] {
        let entry = format!("  b: {{oci: b, version: 1, container: {flags}, tools: {{t: read}}}}");
        assert_refused(&format!("{FILES}{entry}\n"), expected);
    }
}

#[test]
fn the_agents_path_is_absolute_and_literal() {
    for (path, expected) in [
        ("roster", "the absolute path of the program"),
        ("~/bin/roster", "the absolute path of the program"),
        ("'/home/${USER}/roster'", "no variables"),
        ("/opt/roster/", "the absolute path of the program"),
        ("{windows: /usr/bin/roster}", "under `windows` is not"),
        (r"{macos: 'C:\roster.exe'}", "under `macos` is not"),
    ] {
        let text = format!("{FILES}settings: {{agent_path: {path}}}\n");
        assert_refused(&text, expected);
    }
}

#[test]
fn every_fault_is_reported_at_once_in_order() {
    let text = "settings: {recheck: soon, push: maybe}\nservers:\n  a: {npm: a, version: latest}\n  B: {pypi: b, version: 1, tools: {t: read}}\n";
    let paths: Vec<String> = problems(text, Syntax::Yaml)
        .into_iter()
        .map(|problem| problem.path)
        .collect();
    assert_eq!(
        paths,
        [
            "settings.recheck",
            "settings.push",
            "servers.a.version",
            "servers.a",
            "servers.B"
        ]
    );
}

#[test]
fn an_empty_or_broken_document_is_never_an_empty_policy() {
    assert_refused("# nothing\n", "the document is empty");
    assert_refused("servers:\n", "write `servers: {}`");
    assert_refused(
        &format!("```yaml\n{FILES}```\n"),
        "line 1: this is a Markdown code fence",
    );
    assert_refused(
        &FILES.replace("version: ", "version:\u{a0}"),
        "line 4: there is a no-break space",
    );
    assert_refused(
        &FILES.replace("  ", "\t"),
        "line 2: this line is indented with a tab",
    );
    assert_refused("servers: {}\n---\nservers: {}\n", "second YAML document");
    assert_refused(&FILES.replace('"', ""), "starts with `@` in quotes");
    assert!(
        problems("{\"servers\": {", Syntax::Json)[0]
            .message
            .contains("not valid JSON")
    );
    let latin1: Vec<Problem> = Policy::read(b"servers: {}\n# caf\xe9\n", Syntax::Yaml)
        .unwrap_err()
        .into();
    assert_eq!(
        latin1[0].to_string(),
        "line 2: this is not UTF-8 text; save the file in the UTF-8 encoding"
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    for syntax in [Syntax::Yaml, Syntax::Json] {
        for depth in [limits::NESTING + 1, 100_000] {
            let deep = format!("{}{}", "[".repeat(depth), "]".repeat(depth));
            let found = problems(&deep, syntax);
            assert!(found[0].message.contains("limit of 128"), "{found:?}");
        }
    }
    let doubling: String = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    assert_refused(
        &format!("a0: &a0 [x]\n{doubling}"),
        "counting each use of an alias",
    );
    let servers: String = (0..=limits::SERVERS)
        .map(|n| format!("  s{n}: x\n"))
        .collect();
    assert_refused(
        &format!("servers:\n{servers}"),
        "10001 servers are more than the limit",
    );
    let tools: String = (0..limits::TOOLS)
        .map(|n| format!("      t{n}: read\n"))
        .collect();
    assert_refused(
        &format!("{FILES}{tools}"),
        "2001 tools are more than the limit",
    );
}

#[test]
fn a_rule_that_could_not_hold_is_refused() {
    for (rule, expected) in [
        ("path: {}", "the rule is empty"),
        ("path: {deny_paths: []}", "the list is empty"),
        ("path: {deny_paths: }", "the list is empty"),
        ("path: {deny_paths: [.env]}", "could never match"),
        ("path: {allow_paths: ['/a/[b']}", "not a valid glob"),
        (
            "path: {matches: '(a'}",
            "not a valid regular expression: unclosed group",
        ),
        ("path: {deny_path: [/a]}", "did you mean `deny_paths`"),
        ("'a[0]': {one_of: [b]}", "a rule holds for each item"),
        ("a: {one_of: [b]}, 'a[]': {one_of: [c]}", "duplicate name"),
    ] {
        assert_refused(
            &format!("{FILES}      save: {{access: write, arguments: {{{rule}}}}}\n"),
            expected,
        );
    }
    assert_refused(
        &format!("{FILES}      save: {{access: write, varies: [description]}}\n"),
        "JSON pointer",
    );
}

#[test]
fn an_address_is_secure_fixed_and_free_of_secrets() {
    for (keys, expected) in [
        ("url: 'http://example.com/mcp'", "https address"),
        ("url: 'https://${HOST}/mcp'", "not expanded in a URL's host"),
        (
            "url: 'https://example.com${REST}'",
            "not expanded in a URL's host",
        ),
        ("url: 'https://me@example.com'", "no credentials"),
        (
            "url: 'https://example.com', headers: {X-Api-Key: abcd1234}",
            "literal secret",
        ),
        (
            "url: 'https://example.com', headers: {Mcp-Session-Id: a}",
            "sets this header itself",
        ),
        (
            "url: 'https://example.com', oauth: {client_id: a, client_secret: b}",
            "literal secret",
        ),
        (
            "url: 'https://example.com', args: [a]",
            "does not apply to a `url` source",
        ),
        (
            "npm: a, git: 'https://example.com/a.git', version: 1.0.0",
            "a full commit",
        ),
        (
            "oci: 'ghcr.io/a/b:1', version: '1'",
            "the tag or digest goes under `version`",
        ),
    ] {
        assert_refused(
            &format!("servers: {{a: {{{keys}, tools: {{t: read}}}}}}"),
            expected,
        );
    }
}
