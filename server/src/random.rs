//! Unguessable bytes and ids.

/// Bytes from the system's generator.
pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has a random number generator");
    bytes
}

/// A new id, such as `dev_` and 24 hexadecimal digits.
pub fn id(prefix: &str) -> String {
    format!("{prefix}_{}", hex::encode(bytes::<12>()))
}
