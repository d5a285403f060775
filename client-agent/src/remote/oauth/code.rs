//! One attempt at the authorisation-code flow: its secrets, its address, and the checks on what comes back.

use aws_lc_rs::{
    digest::{SHA256, digest},
    rand,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use url::{Url, form_urlencoded};

use super::{
    challenge::{Scopes, scope_list},
    http::Objection,
};
use crate::{
    error::{Error, Result},
    text::excerpt,
};

pub struct Attempt {
    pub verifier: String,
    state: String,
    issuer: String,
    /// The issuer has promised to name itself in its answers.
    expects_iss: bool,
}

impl Attempt {
    pub fn new(issuer: &str, expects_iss: bool) -> Result<Self> {
        Ok(Self {
            verifier: random()?,
            state: random()?,
            issuer: issuer.to_owned(),
            expects_iss,
        })
    }

    /// Where the user's browser is to go.
    pub fn address(
        &self,
        endpoint: &Url,
        client_id: &str,
        redirect_uri: &str,
        scopes: &Scopes,
    ) -> Url {
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, self.verifier.as_bytes()));
        let mut url = endpoint.clone();
        url.query_pairs_mut()
            .extend_pairs([
                ("response_type", "code"),
                ("client_id", client_id),
                ("redirect_uri", redirect_uri),
                ("code_challenge", &challenge),
                ("code_challenge_method", "S256"),
                ("state", &self.state),
            ])
            .extend_pairs((!scopes.is_empty()).then(|| ("scope", scope_list(scopes))))
            // OpenID Connect ignores `offline_access` without it.
            .extend_pairs(
                scopes
                    .contains("offline_access")
                    .then_some(("prompt", "consent")),
            );
        url
    }

    /// The code in `address`, where a browser ended. None if it is no answer to this attempt.
    pub fn code(&self, address: &str) -> Option<Result<String>> {
        let query = address.split('#').next()?.split_once('?')?.1;
        let values = |name: &str| -> Vec<String> {
            let pairs = form_urlencoded::parse(query.as_bytes());
            pairs
                .filter(|(key, _)| key == name)
                .map(|(_, value)| value.into_owned())
                .collect()
        };
        (values("state") == [self.state.as_str()]).then(|| self.judge(values))
    }

    fn judge(&self, values: impl Fn(&str) -> Vec<String>) -> Result<String> {
        let issuer = excerpt(&self.issuer);
        // RFC 9207, before all else: another issuer's words are not even shown.
        let named = values("iss");
        if named != [self.issuer.as_str()] && (self.expects_iss || !named.is_empty()) {
            let named = named
                .last()
                .map_or("no issuer".to_owned(), |iss| excerpt(iss));
            return Err(Error::failure(format_args!(
                "the answer to the sign-in names {named} where it should name {issuer}, so it was not used"
            ))
            .hint("tell the server's owner"));
        }
        let reason = match (values("error").pop(), values("code").pop()) {
            (None, Some(code)) => return Ok(code),
            (None, None) => "it sent no code".to_owned(),
            (Some(error), _) => {
                let error_description = values("error_description").pop();
                Objection {
                    error,
                    error_description,
                }
                .in_words(&[])
            }
        };
        Err(Error::failure(format_args!(
            "{issuer} did not sign you in: {reason}"
        )))
    }
}

fn random() -> Result<String> {
    let mut bytes = [0; 32];
    rand::fill(&mut bytes).map_err(|_| Error::failure("the system gave no random numbers"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(expects_iss: bool, query: &str) -> Option<Result<String>> {
        let attempt = Attempt::new("https://a", expects_iss).unwrap();
        attempt.code(&format!(
            "/callback?{}",
            query.replace("STATE", &attempt.state)
        ))
    }

    #[test]
    fn an_answer_without_this_attempts_state_is_discarded() {
        for query in ["code=c", "code=c&state=other", "code=c&state=x&state=STATE"] {
            assert_eq!(outcome(false, query), None, "{query}");
        }
    }

    #[test]
    fn the_issuer_is_compared_as_the_specifications_table_says() {
        for (expects_iss, iss, accepted) in [
            (true, "&iss=https%3A%2F%2Fa", true),
            (true, "", false),
            (true, "&iss=https://a/", false),
            (true, "&iss=https://b&iss=https://a", false),
            (false, "&iss=https://b", false),
            (false, "", true),
        ] {
            let code = outcome(expects_iss, &format!("state=STATE&code=c{iss}#_"));
            assert_eq!(
                code.unwrap().ok().as_deref(),
                accepted.then_some("c"),
                "{iss}"
            );
        }
    }

    #[test]
    fn another_issuers_error_is_not_shown() {
        let said = |iss| {
            let query = format!("state=STATE&error=no&error_description=call+us&iss={iss}");
            outcome(true, &query).unwrap().unwrap_err().message
        };
        assert!(said("https://a").contains("no: call us"));
        assert!(!said("https://b").contains("call us"));
    }
}
