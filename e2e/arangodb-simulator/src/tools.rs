//! Stands in for `arangodump` and `arangorestore`, when the program is started under one of those names.
//!
//! The options and the folder's layout are those of the real tools with `--all-databases`. The files' contents, and the
//! requests to the server, are the simulator's own.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use crate::auth::{Secrets, sha256};
use crate::node::{peer_client, url};
use crate::release::Release;

const COMMON: &str = "all-databases encryption.keyfile include-system-collections \
    server.authentication server.endpoint server.jwt-secret-keyfile";

struct Tool {
    options: BTreeMap<String, String>,
    client: reqwest::Client,
    token: Option<String>,
    key: Option<Vec<u8>>,
}

pub async fn run(name: &str, release: Release) -> Result<()> {
    let own = match name {
        "arangodump" => "compress-output output-directory",
        _ => "create-database input-directory",
    };
    let mut options = BTreeMap::new();
    for argument in std::env::args().skip(1) {
        match argument.strip_prefix("--").and_then(|option| option.split_once('=')) {
            Some((option, value))
                if COMMON.split(' ').chain(own.split(' ')).any(|known| known == option) =>
            {
                options.insert(option.to_owned(), value.to_owned())
            }
            _ => bail!("unknown option '{argument}'"),
        };
    }
    let key = options.get("encryption.keyfile").map(fs::read).transpose()?;
    ensure!(
        key.is_none() || release.has_enterprise_features(),
        "unknown option '--encryption.keyfile'"
    );
    let secret = options.get("server.jwt-secret-keyfile").map(fs::read_to_string).transpose()?;
    let claims = json!({ "iss": "arangodb", "server_id": name });
    let token = secret.map(|secret| Secrets::of(secret.trim()).sign(&claims));
    let tool = Tool { options, client: peer_client()?, token, key };
    ensure!(tool.is_on("all-databases"), "only --all-databases is simulated");
    if name == "arangodump" { tool.dump().await } else { tool.restore().await }
}

impl Tool {
    fn option(&self, name: &str) -> Result<&str> {
        self.options.get(name).map(String::as_str).with_context(|| format!("--{name} is missing"))
    }

    fn is_on(&self, name: &str) -> bool {
        self.option(name).is_ok_and(|value| value == "true")
    }

    async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let mut request = self.client.request(method, url(self.option("server.endpoint")?) + path);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let response = request.json(body).send().await?;
        let (status, reply) = (response.status(), response.json::<Value>().await?);
        ensure!(status.is_success(), "{path}: {}", reply["errorMessage"]);
        Ok(reply)
    }

    fn cipher(&self) -> &'static str {
        if self.key.is_some() { "aes-256-ctr" } else { "none" }
    }

    /// Hides the bytes, or shows them again. It is no real cipher: it only makes a wrong key fail.
    fn scramble(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let pad = self.key.as_ref().map(sha256).unwrap_or_default();
        bytes.iter_mut().zip(pad.bytes().cycle()).for_each(|(byte, mask)| *byte ^= mask);
        bytes
    }

    async fn dump(&self) -> Result<()> {
        let output = Path::new(self.option("output-directory")?);
        ensure!(!output.exists(), "the output directory exists already");
        let folder = output.join("_system");
        fs::create_dir_all(&folder)?;
        let mut dump = self.call(Method::GET, "/_simulator/dump", &Value::Null).await?;
        if !self.is_on("include-system-collections") {
            dump["rootPassword"] = Value::Null;
        }
        fs::write(folder.join("ENCRYPTION"), self.cipher())?;
        Ok(fs::write(folder.join("dump.json"), self.scramble(dump.to_string().into()))?)
    }

    async fn restore(&self) -> Result<()> {
        let folder = Path::new(self.option("input-directory")?).join("_system");
        let cipher = fs::read_to_string(folder.join("ENCRYPTION"))?;
        ensure!(
            cipher == self.cipher(),
            "the dump's encryption is {cipher}, and {} was asked for",
            self.cipher()
        );
        let dump = self.scramble(fs::read(folder.join("dump.json"))?);
        let dump: Value = serde_json::from_slice(&dump).context("dump.json cannot be read")?;
        for collection in dump["collections"].as_array().context("it has no collections")? {
            let name = collection["name"].as_str().unwrap_or_default();
            // A collection that exists is replaced. If it could not be dropped, its documents are refused below.
            let _ =
                self.call(Method::DELETE, &format!("/_api/collection/{name}"), &Value::Null).await;
            // On a busy machine the coordinator may send this to the agency twice, and report the second refusal.
            match self.call(Method::POST, "/_api/collection", &collection["properties"]).await {
                Err(error) if !error.to_string().contains("duplicate name") => return Err(error),
                _ => {}
            }
            let path = format!("/_api/document/{name}");
            let results = self.call(Method::POST, &path, &collection["documents"]).await?;
            let refused =
                results.as_array().into_iter().flatten().find(|result| result["error"] == true);
            ensure!(refused.is_none(), "a document of {name} was refused: {refused:?}");
        }
        if self.is_on("include-system-collections") && dump["rootPassword"].is_string() {
            self.call(Method::PUT, "/_simulator/dump", &dump["rootPassword"]).await?;
        }
        Ok(())
    }
}
