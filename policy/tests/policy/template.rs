use mcp_roster_policy::{Span, Template};

fn expand(text: &str) -> Result<String, String> {
    let lookup = |name: &str| match name {
        "SET" => Some("${EMPTY:-again}".to_owned()),
        "EMPTY" => Some(String::new()),
        _ => None,
    };
    Template::try_from(text.to_owned())?
        .expand(lookup)
        .map_err(|error| error.to_string())
}

#[test]
fn variables_expand_once_with_shell_defaults() {
    assert_eq!(
        expand("a ${SET} ${UNSET:-b} ${EMPTY:-c}${EMPTY} $SET $${SET}").unwrap(),
        "a ${EMPTY:-again} b c $SET ${SET}"
    );
}

#[test]
fn an_unset_variable_is_named_and_a_malformed_one_refused() {
    assert_eq!(
        expand("${UNSET}").unwrap_err(),
        "the variable UNSET is not set"
    );
    assert!(expand("${SET").unwrap_err().contains("not closed"));
    assert!(expand("${env:SET}").unwrap_err().contains("${NAME}"));
}

#[test]
fn a_length_of_time_needs_an_unambiguous_unit() {
    let read = |text: &str| text.parse::<Span>().map(|span| span.to_string()).ok();
    assert_eq!(
        ["24H", "1 day", "1h 30m", "7d"]
            .map(read)
            .map(Option::unwrap),
        ["24h", "24h", "90m", "7d"]
    );
    assert_eq!(
        ["24", "30M", "0s", "10ms", "-1h"].map(read),
        [const { None }; 5]
    );
}
