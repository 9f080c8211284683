//! Keeps the record in a kv engine of the Vault that it describes.
//!
//! There it outlasts the resource and its status, and a snapshot brings back the record that fits its data.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::items::{ENGINES, RECORD_ENGINE};
use crate::vault::{Client, Error};

pub struct Store<'a>(pub &'a Client);

impl Store<'_> {
    pub async fn create(&self) -> Result<(), Error> {
        let description = "What vault-operator has written for spec.configuration";
        let engine = json!({ "type": "kv-v2", "description": description });
        self.0.write(&format!("{ENGINES}/{RECORD_ENGINE}"), engine).await.map(drop)
    }

    /// The value, and the length of its text.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<(Option<T>, usize), Error> {
        let Some(entry) = self.read("data", key).await? else { return Ok((None, 0)) };
        let text = entry["data"]["json"].as_str().unwrap_or_default();
        // Taking it for absent could repeat a write.
        let damaged = || Error::Refused { code: 422, cause: format!("{key} does not parse") };
        Ok((Some(serde_json::from_str(text).map_err(|_| damaged())?), text.len()))
    }

    pub async fn put(&self, key: &str, value: &impl Serialize) -> Result<(), Error> {
        self.write(key, value, json!({})).await
    }

    /// Replaces `expected`, or says that it is no longer there. Of two operators only one succeeds.
    pub async fn swap<T: Serialize + DeserializeOwned + PartialEq>(
        &self,
        key: &str,
        expected: Option<&T>,
        value: &T,
    ) -> Result<bool, Error> {
        let metadata = self.read("metadata", key).await?.unwrap_or_default();
        let version = metadata["current_version"].as_u64().unwrap_or(0);
        if self.get::<T>(key).await?.0.as_ref() != expected {
            return Ok(false);
        }
        match self.write(key, value, json!({ "cas": version })).await {
            Err(error) if error.says("check-and-set") => Ok(false),
            written => written.map(|()| true),
        }
    }

    pub async fn remove(&self, key: &str) -> Result<(), Error> {
        self.0.delete(&format!("{RECORD_ENGINE}/metadata/{key}")).await
    }

    async fn write(&self, key: &str, value: &impl Serialize, options: Value) -> Result<(), Error> {
        // As one text, which an audit device hashes whole.
        let body = json!({ "data": { "json": json!(value).to_string() }, "options": options });
        self.0.write(&format!("{RECORD_ENGINE}/data/{key}"), body).await.map(drop)
    }

    async fn read(&self, part: &str, key: &str) -> Result<Option<Value>, Error> {
        match self.0.read(&format!("{RECORD_ENGINE}/{part}/{key}")).await {
            Err(Error::Refused { code: 404, cause }) if cause.is_empty() => Ok(None),
            entry => entry.map(Some),
        }
    }
}
