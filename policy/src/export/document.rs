//! The policy itself, as a file that can be applied.

use super::{Export, ExportError, Options};
use crate::{Policy, Syntax};

/// Locks are left out: they belong in `roster.lock`, and a pin that is applied without one keeps its own.
pub fn render(policy: &Policy, _: &Options) -> Result<Export, ExportError> {
    Ok(Export {
        content: policy.to_text(Syntax::Yaml),
        media_type: "application/yaml".to_owned(),
        ..Export::default()
    })
}
