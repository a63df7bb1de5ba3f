//! The routes, on loopback.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use axum::{Router, middleware};

use super::guard;
use super::login::Login;
use super::pages::{self, Query};
use super::site::{Answer, NewSettings, Site};
use super::transcript::TranscriptError;
use crate::ingest::Reading;
use crate::tap::{AttemptId, Captures};

/// One page is made at a time, which bounds the memory.
const LOOK_EVERY: Duration = Duration::from_secs(2);

type Shared = Arc<Mutex<Site>>;
/// It is refused if it is not UTF-8.
type Segments<T> = Result<Path<T>, PathRejection>;

pub struct Server {
    listener: TcpListener,
    login: Login,
    site: Site,
}

impl Server {
    /// `state_dir` has the captures, and keeps browsers logged in from one run to the next.
    pub fn bind(
        reading: Reading,
        new_settings: NewSettings,
        port: u16,
        state_dir: Option<&std::path::Path>,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let login = Login::new(listener.local_addr()?.port(), state_dir)?;
        Ok(Self {
            listener,
            login,
            site: Site::new(reading, state_dir.map(Captures::in_state), new_settings),
        })
    }

    /// To print. It works as long as this server runs, so it must stay off command lines.
    pub fn url(&self) -> String {
        self.login.token_url()
    }

    /// To start a browser with.
    pub fn one_time_url(&self) -> io::Result<String> {
        self.login.code_url(Instant::now())
    }

    pub async fn serve(self) -> io::Result<()> {
        let site = Arc::new(Mutex::new(self.site));
        tokio::spawn(keep_current(site.clone()));
        let routes = Router::new()
            .route("/", get(front))
            .route("/session/{session}", get(session))
            .route("/session/{session}/call/{uid}", get(call))
            .route("/session/{session}/tool/{id}", get(tool))
            .route("/session/{session}/request/{id}", get(request))
            .route("/session/{session}/request/{id}/{body}", get(body))
            .route("/session/{session}/version", get(version))
            .route("/style.css", asset("text/css", include_str!("style.css")))
            .route(
                "/live.js",
                asset("text/javascript", include_str!("live.js")),
            )
            .fallback(async || no_such_page())
            .layer(middleware::from_fn_with_state(
                Arc::new(self.login),
                guard::admit,
            ))
            .with_state(site);
        axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes).await
    }
}

/// Captures are to expire, and exclusions to apply, while no page is open.
async fn keep_current(site: Shared) {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let site = site.clone();
        let look = move || {
            site.lock()
                .unwrap_or_else(PoisonError::into_inner)
                .take_up_settings()
        };
        let _ = tokio::task::spawn_blocking(look).await;
    }
}

fn asset(media_type: &'static str, text: &'static str) -> MethodRouter<Shared> {
    get(async move || ([(header::CONTENT_TYPE, media_type)], text))
}

async fn front(site: State<Shared>, RawQuery(query): RawQuery) -> Response {
    respond(site, move |site| Ok(site.front(&Query::parse(query)))).await
}

async fn session(
    site: State<Shared>,
    path: Segments<String>,
    RawQuery(query): RawQuery,
) -> Response {
    let Ok(Path(id)) = path else {
        return no_such_page();
    };
    respond(site, move |site| site.session(&id, &Query::parse(query))).await
}

async fn call(
    site: State<Shared>,
    path: Segments<(String, String)>,
    RawQuery(query): RawQuery,
) -> Response {
    let Ok((id, Ok(uid))) = path.map(|Path((id, uid))| (id, uid.parse())) else {
        return not_found("That is not a call's log.record.uid.");
    };
    respond(site, move |site| site.call(&id, uid, &Query::parse(query))).await
}

async fn tool(site: State<Shared>, path: Segments<(String, String)>) -> Response {
    let Ok((id, Some(tool))) = path.map(|Path((id, tool))| (id, pages::row_id(&tool))) else {
        return no_such_page();
    };
    respond(site, move |site| site.tool(&id, tool)).await
}

async fn request(
    site: State<Shared>,
    path: Segments<(String, u64)>,
    RawQuery(query): RawQuery,
) -> Response {
    let Ok(Path((id, attempt))) = path else {
        return no_such_page();
    };
    respond(site, move |site| {
        site.request(&id, AttemptId(attempt), None, &Query::parse(query))
    })
    .await
}

async fn body(site: State<Shared>, path: Segments<(String, u64, String)>) -> Response {
    let Ok((id, attempt, Ok(raw))) =
        path.map(|Path((id, attempt, raw))| (id, attempt, raw.parse()))
    else {
        return no_such_page();
    };
    respond(site, move |site| {
        site.request(&id, AttemptId(attempt), Some(raw), &Query::default())
    })
    .await
}

async fn version(site: State<Shared>, path: Segments<String>) -> Response {
    let Ok(Path(id)) = path else {
        return no_such_page();
    };
    respond(site, move |site| site.version(&id)).await
}

async fn respond(
    State(site): State<Shared>,
    make: impl FnOnce(&mut Site) -> Result<Answer, TranscriptError> + Send + 'static,
) -> Response {
    let make = move || {
        let mut site = site.lock().unwrap_or_else(PoisonError::into_inner);
        site.take_up_settings();
        make(&mut site)
    };
    match tokio::task::spawn_blocking(make).await {
        Ok(Ok(Answer::Page(page))) => Html(page.into_string()).into_response(),
        Ok(Ok(Answer::Text(text))) => {
            ([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], text).into_response()
        }
        Ok(Ok(Answer::Elsewhere(address))) => Redirect::temporary(&address).into_response(),
        Ok(Ok(Answer::NotFound(why))) => not_found(&why),
        Ok(Err(error)) => (
            StatusCode::NOT_FOUND,
            Html(pages::failure(&error).into_string()),
        )
            .into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn no_such_page() -> Response {
    not_found("There is no such page.")
}

fn not_found(why: &str) -> Response {
    let page = pages::not_found(why, &[]).into_string();
    (StatusCode::NOT_FOUND, Html(page)).into_response()
}
