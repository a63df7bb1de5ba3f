//! The routes, on loopback.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use maud::Markup;

use super::guard::{self, Guard};
use super::pages::{self, Options};
use crate::event::Uid;
use crate::read::Reading;
use crate::viewer::transcript::{Session, TranscriptError};

/// One page is made at a time, which bounds the memory.
type Shared = State<Arc<Mutex<Reading>>>;

pub struct Server {
    listener: TcpListener,
    guard: Guard,
    reading: Reading,
}

impl Server {
    pub fn bind(reading: Reading, port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(io::Error::other)?;
        let guard = Guard {
            port: listener.local_addr()?.port(),
            token: Uid(random).to_string(),
        };
        Ok(Self {
            listener,
            guard,
            reading: Reading {
                project_labels: true,
                ..reading
            },
        })
    }

    pub fn url(&self) -> String {
        format!(
            "http://127.0.0.1:{}/?token={}",
            self.guard.port, self.guard.token
        )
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
                Arc::new(self.guard),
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
