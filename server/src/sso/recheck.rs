//! Asks the provider about each person in turn, so that a mover or a leaver loses access without
//! their machine's help.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::time::sleep;

use super::{Result, Sso, SsoError};
use crate::{
    auth, clock,
    store::{DuePerson, Person},
    tasks::Tasks,
};

const TICK: Duration = Duration::from_secs(1);
const AT_ONCE: u32 = 16;
/// Longer than asking can take, since a refresh token that two replicas use may be revoked.
const CLAIMED_FOR: u64 = 300;
const LONGEST_RETRY: u64 = 300;
const SAVE_ATTEMPTS: u32 = 60;

/// What asking came to.
struct Finding {
    /// The refresh token that replaces the one that was used.
    sealed: Option<String>,
    person: Result<Person>,
}

impl Sso {
    /// Runs until a shutdown, which waits for the questions in flight.
    pub async fn keep_checking(self: Arc<Self>, tasks: Tasks) {
        loop {
            // The distributor logs an outage of the database.
            let due = self.claim().await.unwrap_or_default();
            let pause = if due.is_empty() { TICK } else { Duration::ZERO };
            join_all(due.iter().map(|person| self.check(person))).await;
            tokio::select! {
                biased;
                () = tasks.stopping() => return,
                () = sleep(pause) => {}
            }
        }
    }

    async fn claim(&self) -> Result<Vec<DuePerson>> {
        let now = clock::now();
        if !self.store.is_anyone_due(now).await? {
            return Ok(Vec::new());
        }
        let mut write = self.store.write().await?;
        let idle_until = now + self.settings.recheck.seconds();
        let due = write
            .claim_people(now, now + CLAIMED_FOR, idle_until, AT_ONCE)
            .await?;
        write.commit().await?;
        Ok(due)
    }

    async fn check(&self, due: &DuePerson) {
        let Some(used) = &due.sealed else { return };
        let finding = self.ask(&due.identity, used).await;
        if let Err(error) = &finding.person {
            tracing::warn!(identity = due.identity, %error, "the identity provider did not vouch");
        }
        // The old refresh token may be spent, so losing the new one would sign the person out.
        for _ in 0..SAVE_ATTEMPTS {
            match self.save(&due.identity, used, &finding).await {
                Ok(()) => return,
                Err(error) => tracing::warn!(%error, "could not save the provider's answer"),
            }
            sleep(TICK).await;
        }
    }

    async fn ask(&self, identity: &str, used: &str) -> Finding {
        let mut sealed = None;
        let asking = async {
            let token = self.key_file.open(&self.purpose(identity), used).ok();
            let token = token.and_then(|bytes| String::from_utf8(bytes).ok());
            let token = token.ok_or_else(|| {
                SsoError::refused("this person signed in under another issuer or client")
            })?;
            let grant = [("grant_type", "refresh_token"), ("refresh_token", &token)];
            let tokens = self.provider.redeem(&grant).await?;
            if let Some(next) = &tokens.refresh_token {
                sealed = Some(self.seal(identity, next)?);
            }
            let person = self.identify(&tokens, None).await?;
            if person.identity != identity {
                return Err(SsoError::refused("it answered about someone else"));
            }
            Ok(person)
        };
        let person = asking.await;
        Finding { sealed, person }
    }

    async fn save(&self, identity: &str, used: &str, finding: &Finding) -> Result<()> {
        let mut write = self.store.write().await?;
        // A sign-in in the meantime is newer word.
        if write.refresh_token(identity).await?.as_deref() != Some(used) {
            return Ok(());
        }
        if let Some(sealed) = &finding.sealed {
            write.set_refresh_token(identity, sealed).await?;
        }
        match &finding.person {
            Ok(person) => drop(self.believe(&mut write, person).await?),
            // Any other code is about the registry or the provider, not about this person.
            Err(SsoError::Denied(code)) if code == "invalid_grant" => {
                auth::dismiss(&mut write, identity, "the provider ended the sign-in").await?;
            }
            Err(_) => {
                let retry = self.settings.recheck.seconds().min(LONGEST_RETRY);
                write
                    .check_person_at(identity, clock::now() + retry)
                    .await?;
            }
        }
        Ok(write.commit().await?)
    }
}
