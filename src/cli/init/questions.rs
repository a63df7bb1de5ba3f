//! Questions that take their default when `init` is to ask nothing.

use dialoguer::{Confirm, Input, Password, Result, Select};

pub struct Questions {
    pub asks: bool,
}

impl Questions {
    pub fn confirm(&self, question: &str, default: bool) -> Result<bool> {
        if self.asks {
            Confirm::new()
                .with_prompt(question)
                .default(default)
                .wait_for_newline(true)
                .interact()
        } else {
            Ok(default)
        }
    }

    /// The default is the first.
    pub fn select(&self, question: &str, choices: &[String]) -> Result<usize> {
        if self.asks && choices.len() > 1 {
            Select::new()
                .with_prompt(question)
                .items(choices)
                .default(0)
                .interact()
        } else {
            Ok(0)
        }
    }

    pub fn text(
        &self,
        question: &str,
        default: &str,
        check: impl Fn(&str) -> std::result::Result<(), String>,
    ) -> Result<String> {
        if !self.asks {
            return Ok(default.to_owned());
        }
        let input = Input::new()
            .with_prompt(question)
            .default(default.to_owned());
        input
            .validate_with(|text: &String| check(text.trim()))
            .interact_text()
            .map(|text| text.trim().to_owned())
    }

    /// Empty by default.
    pub fn secret(&self, question: &str) -> Result<String> {
        if self.asks {
            Password::new()
                .with_prompt(question)
                .allow_empty_password(true)
                .interact()
        } else {
            Ok(String::new())
        }
    }
}
