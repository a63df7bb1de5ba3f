//! A reply as it came, before it is judged.

use http::{HeaderMap, HeaderName, StatusCode};
use http_body_util::BodyExt;

/// The rest of a longer body is not read.
pub const MOST_REPLY_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub trailers: HeaderMap,
}

impl Answer {
    /// An error is without its URL, which may hold a key.
    pub async fn to(request: reqwest::RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        let (parts, mut frames) = http::Response::from(response).into_parts();
        let mut answer = Self {
            status: parts.status,
            headers: parts.headers,
            ..Self::default()
        };
        while answer.body.len() < MOST_REPLY_BYTES
            && let Some(frame) = frames.frame().await
        {
            match frame.map_err(reqwest::Error::without_url)?.into_data() {
                Ok(data) => answer.body.extend(data),
                Err(frame) => answer.trailers = frame.into_trailers().unwrap_or_default(),
            }
        }
        Ok(answer)
    }

    /// Empty if there is none.
    pub fn header(&self, name: HeaderName) -> &str {
        let value = self.headers.get(name).and_then(|value| value.to_str().ok());
        value.unwrap_or_default()
    }
}
