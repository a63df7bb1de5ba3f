//! A setting's value as the type that it needs. Flags and variables give text; files give TOML.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp};
use percent_encoding::percent_decode_str;
use toml::Value;

use super::ConfigError;
use super::layer::{Entry, Source};
use crate::model::{Millis, Name};
use crate::platform::UserDirs;

impl Entry {
    pub fn invalid(&self, problem: impl Into<String>) -> ConfigError {
        ConfigError::Invalid {
            setting: self.label.clone(),
            problem: problem.into(),
        }
    }

    pub fn text(&self) -> Result<String, ConfigError> {
        self.value
            .as_str()
            .map(|text| text.trim().to_owned())
            .ok_or_else(|| self.invalid("expected text in quotes"))
    }

    pub fn switch(&self) -> Result<bool, ConfigError> {
        let written = || match self.value.as_str()?.to_lowercase().as_str() {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        };
        self.value
            .as_bool()
            .or_else(written)
            .ok_or_else(|| self.invalid("expected true or false"))
    }

    pub fn choice<T: FromStr>(&self, among: &str) -> Result<T, ConfigError> {
        self.one_of(&self.text()?, among)
    }

    pub fn choices<T: FromStr, C: FromIterator<T>>(&self, among: &str) -> Result<C, ConfigError> {
        let texts = self.list()?;
        let names = texts
            .iter()
            .flat_map(|text| text.split(','))
            .map(str::trim)
            .filter(|name| !name.is_empty());
        names.map(|name| self.one_of(name, among)).collect()
    }

    fn one_of<T: FromStr>(&self, name: &str, among: &str) -> Result<T, ConfigError> {
        name.parse()
            .map_err(|_| self.invalid(format!("`{}` is not one of {among}", Name::new(name))))
    }

    pub fn list(&self) -> Result<Vec<&str>, ConfigError> {
        let items = self
            .value
            .as_array()
            .map_or(std::slice::from_ref(&self.value), Vec::as_slice);
        items
            .iter()
            .map(|item| {
                item.as_str()
                    .ok_or_else(|| self.invalid("expected a list of texts in quotes"))
            })
            .collect()
    }

    pub fn paths(&self) -> Result<Vec<PathBuf>, ConfigError> {
        Ok(self
            .list()?
            .into_iter()
            .map(|path| self.resolve(Path::new(path)))
            .collect())
    }

    pub fn path(&self) -> Result<PathBuf, ConfigError> {
        Ok(self.resolve(Path::new(&self.text()?)))
    }

    /// `~` is the home directory, and a path in a file is relative to that file.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        match (
            path.strip_prefix("~").ok().zip(UserDirs::find()),
            &self.source,
        ) {
            (Some((below, dirs)), _) => dirs.home.join(below),
            (None, Source::File(file)) => file.with_file_name("").join(path),
            (None, _) => path.to_owned(),
        }
    }

    /// A bare number is milliseconds, as in `OTEL_*`.
    pub fn duration(&self) -> Result<Duration, ConfigError> {
        let text = self
            .value
            .as_integer()
            .map_or_else(|| self.text(), |number| Ok(number.to_string()))?;
        let duration = text
            .parse()
            .ok()
            .map(Duration::from_millis)
            .or_else(|| parse_span(&text));
        let sane =
            |duration: &Duration| !duration.is_zero() && *duration <= Duration::from_hours(24);
        duration.filter(sane).ok_or_else(|| {
            self.invalid("expected up to a day, as milliseconds or as a duration such as \"30s\"")
        })
    }

    pub fn age(&self) -> Result<Duration, ConfigError> {
        let age = self.value.as_str().and_then(parse_span);
        age.filter(|age| !age.is_zero())
            .ok_or_else(|| self.invalid("expected a duration such as \"12h\", \"30d\" or \"8w\""))
    }

    /// In bytes.
    pub fn size(&self) -> Result<u64, ConfigError> {
        let text = self.value.as_str().unwrap_or_default().to_ascii_uppercase();
        let units = [
            ("MB", 1e6),
            ("GB", 1e9),
            ("MIB", 1_048_576.0),
            ("GIB", 1_073_741_824.0),
        ];
        let bytes = units.into_iter().find_map(|(unit, bytes)| {
            Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * bytes)
        });
        let bytes = bytes.filter(|bytes| bytes.is_finite() && *bytes >= 1e6);
        bytes
            .map(|bytes| bytes as u64)
            .ok_or_else(|| self.invalid("expected a size from \"1MB\" up, such as \"2GB\""))
    }

    /// In `OTEL_*`, 0 is no limit.
    pub fn time_limit(&self) -> Result<Duration, ConfigError> {
        if self.value.as_str() == Some("0") {
            Ok(Duration::from_hours(24))
        } else {
            self.duration()
        }
    }

    pub fn moment(&self, zone: &TimeZone) -> Result<Millis, ConfigError> {
        let text = self
            .value
            .as_datetime()
            .map_or_else(|| self.text(), |date| Ok(date.to_string()))?;
        parse_moment(&text, zone).map_err(|problem| self.invalid(problem))
    }

    pub fn pairs(&self) -> Result<BTreeMap<String, String>, ConfigError> {
        fn flatten(prefix: &str, table: &toml::Table, pairs: &mut BTreeMap<String, String>) {
            for (key, value) in table {
                match value {
                    // TOML reads an unquoted `deployment.environment` as a table.
                    Value::Table(inner) => flatten(&format!("{prefix}{key}."), inner, pairs),
                    _ => {
                        _ = pairs.insert(
                            format!("{prefix}{key}"),
                            value
                                .as_str()
                                .map_or_else(|| value.to_string(), str::to_owned),
                        )
                    }
                }
            }
        }
        let Value::Table(table) = &self.value else {
            return self
                .value
                .as_str()
                .and_then(parse_pairs)
                .ok_or_else(|| self.invalid("expected name=value pairs, separated by commas"));
        };
        let mut pairs = BTreeMap::new();
        flatten("", table, &mut pairs);
        Ok(pairs)
    }
}

/// `k=v,k2=v2`, as OpenTelemetry's variables write headers and attributes.
pub fn parse_pairs(text: &str) -> Option<BTreeMap<String, String>> {
    let decode = |part: &str| {
        percent_decode_str(part.trim())
            .decode_utf8_lossy()
            .into_owned()
    };
    let pairs = text.split(',').filter(|pair| !pair.trim().is_empty());
    pairs
        .map(|pair| {
            pair.split_once('=')
                .map(|(key, value)| (decode(key), decode(value)))
        })
        .collect()
}

/// A date or time, in `zone` unless it has an offset, a duration before now, a period, or `all`.
pub fn parse_moment(text: &str, zone: &TimeZone) -> Result<Millis, String> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(Millis::EPOCH);
    }
    let local = || {
        text.parse::<DateTime>()
            .ok()?
            .to_zoned_datetime(zone.clone())
            .ok()
            .map(|zoned| zoned.timestamp())
    };
    let moment = text
        .parse::<Timestamp>()
        .ok()
        .or_else(local)
        .map(Millis::from);
    moment
        .or_else(|| start_of(text, Millis::now(), zone))
        .or_else(|| Some(Millis::now() - parse_span(text)?))
        .ok_or_else(|| {
            format!(
                "`{}` is neither a date such as 2027-01-31 nor a duration such as 12h, 6d or 4w",
                Name::new(text)
            )
        })
}

/// When `today`, this `week` or this `month` began.
pub fn start_of(period: &str, now: Millis, zone: &TimeZone) -> Option<Millis> {
    let today = now.local(zone).date();
    let days_back = match period {
        "today" => 0,
        "week" => today.weekday().to_monday_zero_offset(),
        "month" => today.day() - 1,
        _ => return None,
    };
    let first = today.checked_sub(Span::new().days(days_back)).ok()?;
    Some(zone.to_timestamp(first.into()).ok()?.into())
}

fn parse_span(text: &str) -> Option<Duration> {
    text.parse::<Span>()
        .ok()?
        .to_duration(SpanRelativeTo::days_are_24_hours())
        .ok()?
        .try_into()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn periods_begin_at_local_midnight() {
        let zone = TimeZone::fixed(jiff::tz::offset(8));
        let now = "2027-01-01T17:00Z".parse::<jiff::Timestamp>().unwrap();
        let start = |period| {
            start_of(period, now.into(), &zone)
                .unwrap()
                .iso()
                .to_string()
        };
        assert_eq!(start("today"), "2027-01-01T16:00:00.000Z");
        assert_eq!(start("week"), "2026-12-27T16:00:00.000Z");
        assert_eq!(start("month"), "2026-12-31T16:00:00.000Z");
    }
}
