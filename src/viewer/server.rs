//! The routes, on loopback.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use maud::Markup;

use super::guard;
use super::login::Login;
use super::pages::{self, Options};
use crate::ingest::Reading;
use crate::viewer::transcript::{Session, TranscriptError};

/// One page is made at a time, which bounds the memory.
type Shared = State<Arc<Mutex<Reading>>>;

pub struct Server {
    listener: TcpListener,
    login: Login,
    reading: Reading,
}

impl Server {
    /// `state_dir` keeps browsers logged in from one run to the next.
    pub fn bind(
        reading: Reading,
        port: u16,
        state_dir: Option<&std::path::Path>,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let login = Login::new(listener.local_addr()?.port(), state_dir)?;
        Ok(Self {
            listener,
            login,
            reading: Reading {
                project_labels: true,
                ..reading
            },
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
        let routes = Router::new()
            .route("/", get(front))
            .route("/session/{session}", get(session))
            .route("/session/{session}/call/{uid}", get(call))
            .route(
                "/style.css",
                get(async || {
                    (
                        [(header::CONTENT_TYPE, "text/css")],
                        include_str!("style.css"),
                    )
                }),
            )
            .fallback(async || not_found("There is no such page."))
            .layer(middleware::from_fn_with_state(
                Arc::new(self.login),
                guard::admit,
            ))
            .with_state(Arc::new(Mutex::new(self.reading)));
        axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes).await
    }
}

async fn front(shared: Shared, Query(options): Query<Options>) -> Response {
    page(shared, move |reading| Ok(pages::front(reading, &options))).await
}

async fn session(
    shared: Shared,
    Path(id): Path<String>,
    Query(options): Query<Options>,
) -> Response {
    page(shared, move |reading| {
        Ok(pages::session(&Session::find(reading, &id)?, &options))
    })
    .await
}

async fn call(
    shared: Shared,
    Path((id, uid)): Path<(String, String)>,
    Query(options): Query<Options>,
) -> Response {
    let Ok(uid) = uid.parse() else {
        return not_found("That is not a call's log.record.uid.");
    };
    page(shared, move |reading| {
        let session = Session::find(reading, &id)?;
        Ok(pages::call(&session, &session.exchange(uid)?, &options))
    })
    .await
}

async fn page(
    State(reading): Shared,
    make: impl FnOnce(&Reading) -> Result<Markup, TranscriptError> + Send + 'static,
) -> Response {
    match tokio::task::spawn_blocking(move || {
        make(&reading.lock().unwrap_or_else(PoisonError::into_inner))
    })
    .await
    {
        Ok(Ok(markup)) => Html(markup.into_string()).into_response(),
        Ok(Err(error)) => not_found(&error.to_string()),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn not_found(why: &str) -> Response {
    (
        StatusCode::NOT_FOUND,
        Html(pages::not_found(why).into_string()),
    )
        .into_response()
}
