//! What the identity provider last said of each person who signed in.

use serde::Serialize;
use sqlx::{query, query_as, query_scalar};

use super::{Result, Store, Write, from_json, promptly, signed, to_json};

#[derive(Clone, PartialEq, Eq, Serialize)]
pub struct Person {
    #[serde(skip)]
    pub identity: String,
    pub name: String,
    pub groups: Vec<String>,
    pub roles: Vec<String>,
}

/// A person whom this process is to ask about.
pub struct DuePerson {
    pub identity: String,
    /// The encrypted refresh token.
    pub sealed: Option<String>,
}

/// A whole row, as a restore carries it over.
pub(super) type SavedPerson = (String, String, String, String, Option<String>, i64, i64);

impl Store {
    pub(super) async fn saved_people(&self) -> Result<Vec<SavedPerson>> {
        let read = query_as(
            "SELECT identity, name, group_names, roles, sealed, vouched_until, check_at FROM people",
        );
        Ok(read.fetch_all(&self.pool).await?)
    }

    /// Cheap enough to poll.
    pub async fn is_anyone_due(&self, now: u64) -> Result<bool> {
        let read = query("SELECT identity FROM people WHERE check_at <= $1 LIMIT 1");
        let found = promptly(read.bind(signed(now)).fetch_optional(&self.pool)).await?;
        Ok(found.is_some())
    }
}

impl Write {
    pub async fn person(&mut self, identity: &str) -> Result<Option<Person>> {
        let read = query_as("SELECT name, group_names, roles FROM people WHERE identity = $1");
        let row: Option<(String, String, String)> = (read.bind(identity))
            .fetch_optional(&mut *self.transaction)
            .await?;
        let Some((name, groups, roles)) = row else {
            return Ok(None);
        };
        Ok(Some(Person {
            identity: identity.to_owned(),
            name,
            groups: from_json(&groups)?,
            roles: from_json(&roles)?,
        }))
    }

    pub async fn put_person(&mut self, person: &Person, until: u64, check_at: u64) -> Result<()> {
        query(
            "INSERT INTO people (identity, name, group_names, roles, vouched_until, check_at)
             VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (identity) DO UPDATE
             SET name = $2, group_names = $3, roles = $4, vouched_until = $5, check_at = $6",
        )
        .bind(&person.identity)
        .bind(&person.name)
        .bind(to_json(&person.groups))
        .bind(to_json(&person.roles))
        .bind(signed(until))
        .bind(signed(check_at))
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    /// Puts `saved` in the place of that person's row, unless this has newer word.
    pub(super) async fn bring_person_up_to(&mut self, saved: &SavedPerson) -> Result<()> {
        let (identity, name, groups, roles, sealed, until, check_at) = saved;
        query(
            "UPDATE people SET name = $2, group_names = $3, roles = $4, sealed = $5, vouched_until = $6, check_at = $7
             WHERE identity = $1 AND vouched_until <= $6",
        )
        .bind(identity)
        .bind(name)
        .bind(groups)
        .bind(roles)
        .bind(sealed.clone())
        .bind(*until)
        .bind(*check_at)
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    pub async fn remove_person(&mut self, identity: &str) -> Result<()> {
        let remove = query("DELETE FROM people WHERE identity = $1").bind(identity);
        remove.execute(&mut *self.transaction).await?;
        Ok(())
    }

    /// Still encrypted.
    pub async fn refresh_token(&mut self, identity: &str) -> Result<Option<String>> {
        let read = query_scalar("SELECT sealed FROM people WHERE identity = $1").bind(identity);
        let sealed: Option<Option<String>> = read.fetch_optional(&mut *self.transaction).await?;
        Ok(sealed.flatten())
    }

    pub async fn set_refresh_token(&mut self, identity: &str, sealed: &str) -> Result<()> {
        query("UPDATE people SET sealed = $1 WHERE identity = $2")
            .bind(sealed)
            .bind(identity)
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }

    pub async fn check_person_at(&mut self, identity: &str, time: u64) -> Result<()> {
        query("UPDATE people SET check_at = $1 WHERE identity = $2")
            .bind(signed(time))
            .bind(identity)
            .execute(&mut *self.transaction)
            .await?;
        Ok(())
    }

    /// Takes up to `limit` of those who are due, from other processes until `until`. Those whom
    /// nothing follows are put off to `idle_until`, and forgotten once the provider's word runs out.
    pub async fn claim_people(
        &mut self,
        now: u64,
        until: u64,
        idle_until: u64,
        limit: u32,
    ) -> Result<Vec<DuePerson>> {
        let claimed: Vec<(String, Option<String>, i64, i64)> = query_as(
            "SELECT identity, sealed, vouched_until,
                    (SELECT COUNT(*) FROM tokens LEFT JOIN devices ON token_id = tokens.id
                     WHERE follows = people.identity AND devices.revoked_at IS NULL
                           AND (expires_at IS NULL OR expires_at > $1))
             FROM people WHERE check_at <= $1 ORDER BY check_at LIMIT $2",
        )
        .bind(signed(now))
        .bind(i64::from(limit))
        .fetch_all(&mut *self.transaction)
        .await?;
        let mut due = Vec::new();
        for (identity, sealed, vouched_until, followers) in claimed {
            if followers == 0 && vouched_until <= signed(now) {
                self.remove_person(&identity).await?;
                continue;
            }
            let next = if followers == 0 { idle_until } else { until };
            self.check_person_at(&identity, next).await?;
            if followers > 0 {
                due.push(DuePerson { identity, sealed });
            }
        }
        Ok(due)
    }
}
