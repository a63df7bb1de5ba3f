//! `view`, and its pages as text.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::{Background, User, eventually};

/// A running `view`.
pub struct Viewer {
    pub process: Background,
    pub host: String,
    /// Of the address that it printed.
    pub query: String,
}

impl Viewer {
    pub fn start(user: &User, flags: &[&str]) -> Self {
        let process = user.spawn(&[&["view"], flags].concat());
        eventually("the address", || {
            process.output().contains("open that address")
        });
        let output = process.output();
        let address = output.lines().find_map(|line| line.strip_prefix("http://"));
        let (host, query) = address.unwrap().split_once('/').unwrap();
        Self {
            process,
            host: host.to_owned(),
            query: query.to_owned(),
        }
    }

    /// On a free port, with no browser.
    pub fn of(user: &User) -> Self {
        Self::start(user, &["--port", "0", "--no-open"])
    }

    /// `address` may have a query and a fragment.
    pub fn page(&self, address: &str) -> Page {
        let address = address.split('#').next().unwrap();
        let joint = if address.contains('?') { '&' } else { '?' };
        let path = format!("{address}{joint}{}", &self.query[1..]);
        Page(self.request(&path, &format!("Host: {}", self.host)))
    }

    pub fn restart(self, user: &User) -> Self {
        drop(self.process);
        let (_, port) = self.host.split_once(':').unwrap();
        Self::start(user, &["--port", port, "--no-open"])
    }

    pub fn request(&self, path: &str, headers: &str) -> String {
        let (mut socket, mut reply) = (TcpStream::connect(&self.host).unwrap(), String::new());
        write!(
            socket,
            "GET {path} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n"
        )
        .unwrap();
        socket.read_to_string(&mut reply).unwrap();
        assert!(reply.contains("content-security-policy: default-src 'none'"));
        reply
    }

    pub fn front_page(&self, query: &str, cookie: &str) -> String {
        let headers = format!("Host: {}\r\nCookie: {cookie}", self.host);
        self.request(&format!("/{query}"), &headers)
    }

    pub fn admits(&self, query: &str, cookie: &str) -> bool {
        self.front_page(query, cookie).starts_with("HTTP/1.1 200")
    }

    /// The cookie that `query` earns.
    pub fn log_in(&self, query: &str) -> String {
        let reply = self.front_page(query, "");
        let header = reply
            .lines()
            .find_map(|line| line.strip_prefix("set-cookie: "));
        let (cookie, attributes) = header.unwrap().split_once(';').unwrap();
        assert!(attributes.contains("Max-Age=") && attributes.contains("HttpOnly"));
        cookie.to_owned()
    }
}

/// A whole reply, or a part of its HTML.
pub struct Page(pub String);

impl Page {
    /// From the element with this id to the end of its card.
    #[track_caller]
    pub fn part(&self, id: &str) -> Self {
        let (_, rest) = self.0.split_once(&format!(" id=\"{id}\"")).expect(id);
        Self(format!("<{}", rest.split("</section>").next().unwrap()))
    }

    /// Without tags, and with one space between words.
    pub fn text(&self) -> String {
        let texts = self
            .0
            .split('<')
            .filter_map(|piece| Some(piece.split_once('>')?.1));
        let words: Vec<_> = texts.flat_map(str::split_whitespace).collect();
        words.join(" ").replace("&quot;", "\"")
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(
            self.text().contains(words),
            "no {words:?} in {}",
            self.text()
        );
        self
    }

    #[track_caller]
    pub fn lacks(&self, words: &str) -> &Self {
        assert!(!self.text().contains(words), "{words:?} in {}", self.text());
        self
    }

    /// The addresses that contain `part`.
    pub fn links(&self, part: &str) -> Vec<String> {
        let addresses = self
            .0
            .split("href=\"")
            .skip(1)
            .filter_map(|rest| rest.split_once('"'));
        let wanted = addresses.filter(|(address, _)| address.contains(part));
        wanted
            .map(|(address, _)| address.replace("&amp;", "&"))
            .collect()
    }

    pub fn redirect(&self) -> Option<&str> {
        (self.0.lines()).find_map(|line| line.strip_prefix("location: "))
    }
}
