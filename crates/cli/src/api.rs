//! Requests to the broker.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail};
use plaitmq_admin::model::Failure;
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::http::{Method, Request};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Api {
    agent: Agent,
    url: String,
}

impl Api {
    pub fn new(url: &str) -> Self {
        // A proxy in the environment is meant for the internet, and must not see messages.
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_connect(Some(CONNECT_TIMEOUT));
        Self { agent: config.build().into(), url: url.trim_end_matches('/').into() }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str, query: impl Serialize) -> Result<T> {
        self.call(Method::GET, path, query, &[])
    }

    pub fn delete<T: DeserializeOwned>(&self, path: &str, query: impl Serialize) -> Result<T> {
        self.call(Method::DELETE, path, query, &[])
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: impl Serialize) -> Result<T> {
        self.call(Method::POST, path, (), &serde_json::to_vec(&body)?)
    }

    pub fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        query: impl Serialize,
        body: &[u8],
    ) -> Result<T> {
        let mut answer = Vec::new();
        self.open(method, path, query, body)?
            .read_to_end(&mut answer)
            .context("the broker's answer was cut off")?;
        serde_json::from_slice(&answer)
            .with_context(|| format!("{} does not answer as plaitmq does", self.url))
    }

    /// The answer's body, unless it is a refusal.
    pub fn open(&self, method: Method, path: &str, query: impl Serialize, body: &[u8]) -> Result<impl Read> {
        let uri = format!("{}/api/v1/{path}?{}", self.url, serde_urlencoded::to_string(query)?);
        let request =
            Request::builder().method(method).uri(uri).header("content-type", "application/json").body(body);
        let request =
            request.with_context(|| format!("{:?} is not a URL such as http://127.0.0.1:8161", self.url))?;
        // As text, so that a broken connection is not taken for a closed standard output.
        let unreachable =
            |error| anyhow!("cannot reach the broker at {} (set --url or PLAITMQ_URL): {error}", self.url);
        let (head, answer) = self.agent.run(request).map_err(unreachable)?.into_parts();
        if head.status.is_success() {
            return Ok(answer.into_reader());
        }
        match serde_json::from_reader(answer.into_reader()) {
            Ok(Failure { error }) => bail!(error),
            Err(_) => bail!("{} answered {}", self.url, head.status),
        }
    }
}
