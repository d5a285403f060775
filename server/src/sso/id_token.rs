//! Checks an ID token, as section 3.1.3.7 of OpenID Connect Core has it.

use jsonwebtoken::{Algorithm, DecodingKey, Validation, errors::ErrorKind, jwk::Jwk};
use serde::Deserialize;
use serde_json::{Value, json};

/// None that a shared secret signs: a public key must never serve as one.
const ALGORITHMS: [Algorithm; 9] = [
    Algorithm::RS256,
    Algorithm::RS384,
    Algorithm::RS512,
    Algorithm::PS256,
    Algorithm::PS384,
    Algorithm::PS512,
    Algorithm::ES256,
    Algorithm::ES384,
    Algorithm::EdDSA,
];

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub audience: &'a str,
    pub nonce: Option<&'a str>,
}

/// What is wrong with a token, as the end of a sentence about it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("is not signed with a public-key algorithm such as RS256")]
    Algorithm,
    #[error("is not signed by any key that it publishes for that algorithm")]
    Signature,
    #[error("is from another issuer")]
    Issuer,
    #[error("is for another audience")]
    Audience,
    #[error("has expired or is not valid yet, by the registry's clock")]
    Time,
    #[error("has the nonce of another sign-in")]
    Nonce,
    #[error("lacks one of the claims iss, sub, aud and exp")]
    Incomplete,
}

/// The token's claims.
pub fn verify(token: &str, keys: &[Value], expected: &Expected) -> Result<Value, Flaw> {
    let header = jsonwebtoken::decode_header(token).ok();
    let header = header.filter(|header| ALGORITHMS.contains(&header.alg));
    let header = header.ok_or(Flaw::Algorithm)?;
    let mut validation = Validation::new(header.alg);
    validation.validate_nbf = true;
    validation.set_issuer(&[expected.issuer]);
    validation.set_audience(&[expected.audience]);
    validation.set_required_spec_claims(&["iss", "sub", "aud", "exp"]);

    let is_candidate = |key: &&Value| {
        let allows = |field, value: Value| key.get(field).is_none_or(|given| *given == value);
        allows("use", json!("sig"))
            && allows("alg", json!(header.alg))
            && header.kid.as_ref().is_none_or(|kid| key["kid"] == **kid)
    };
    // A key of a kind that we cannot read must not spoil the others.
    let readable = |key| DecodingKey::from_jwk(&Jwk::deserialize(key).ok()?).ok();
    for key in keys.iter().filter(is_candidate).filter_map(readable) {
        return match jsonwebtoken::decode::<Value>(token, &key, &validation) {
            Ok(verified) => check_binding(verified.claims, expected),
            Err(error) => Err(match error.kind() {
                ErrorKind::InvalidIssuer => Flaw::Issuer,
                ErrorKind::InvalidAudience => Flaw::Audience,
                ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature => Flaw::Time,
                ErrorKind::MissingRequiredClaim(_) | ErrorKind::InvalidClaimFormat(_) => {
                    Flaw::Incomplete
                }
                _ => continue,
            }),
        };
    }
    Err(Flaw::Signature)
}

/// Whether it was made for this client alone, and for this very sign-in.
fn check_binding(claims: Value, expected: &Expected) -> Result<Value, Flaw> {
    let is_ours = match claims.get("azp") {
        Some(party) => party == expected.audience,
        None => claims["aud"].as_array().is_none_or(|all| all.len() == 1),
    };
    if !is_ours {
        return Err(Flaw::Audience);
    }
    if expected.nonce.is_some_and(|nonce| claims["nonce"] != nonce) {
        return Err(Flaw::Nonce);
    }
    Ok(claims)
}
