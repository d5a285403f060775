use mcp_roster_policy::{Policy, Syntax};

use crate::{FILES, lease::verified, refusals::assert_refused, yaml};

const TRIAGE: &str = r#"commands:
  triage-bug:
    description: Triage a report
    arguments: [issue, team]
    prompt: |
      Triage bug {issue} for {team}.
      Answer as {"bug": {issue}} or {other}.
"#;

#[test]
fn commands_are_the_same_in_every_form() {
    let policy = yaml(&format!("{FILES}{TRIAGE}"));
    assert_eq!(policy.commands["triage-bug"].arguments, ["issue", "team"]);
    for syntax in [Syntax::Json, Syntax::Yaml] {
        let text = policy.to_text(syntax);
        assert_eq!(Policy::read(text.as_bytes(), syntax).unwrap(), policy);
    }
    let blob = String::from_utf8(policy.effective()).unwrap();
    assert_eq!(verified(&blob).unwrap().commands(), policy.commands);
    let changes = yaml(FILES).changes_to(&policy);
    assert!(changes[0].to_string().starts_with("add command triage-bug"));
}

#[test]
fn only_arguments_are_filled_in_and_only_once() {
    let policy = yaml(&format!("{FILES}{TRIAGE}"));
    assert_eq!(
        policy.commands["triage-bug"].fill(&["{team}".into(), "web".into()]),
        "Triage bug {team} for web.\nAnswer as {\"bug\": {team}} or {other}."
    );
}

#[test]
fn a_command_that_would_not_do_what_it_says_is_refused() {
    for (entry, expected) in [
        ("a: {description: b}", "`prompt` is missing"),
        ("a: {prompt: ' '}", "the prompt is empty"),
        ("a: {promt: b}", "did you mean `prompt`"),
        ("/a: {prompt: b}", "hosts add the slash"),
        ("files__a: {prompt: b}", "single `_`"),
        ("a: {arguments: [x], prompt: '{y}'}", "has no `{x}`"),
        ("a: {arguments: [x, x], prompt: '{x}'}", "listed twice"),
        ("a: {arguments: [x y], prompt: b}", "an argument's name"),
    ] {
        assert_refused(&format!("{FILES}commands:\n  {entry}\n"), expected);
    }
}
