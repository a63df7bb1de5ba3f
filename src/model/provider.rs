//! Who served a call. A wire names only the protocol, so this comes from the host that was configured.

use super::{Call, Name, subscription};

pub const MOONSHOT: &str = "moonshotai";

/// A domain, the provider's id in the price catalogue, and its `gen_ai.provider.name`.
/// The ids are stored, so they must stay the same in every release.
#[rustfmt::skip]
const KNOWN: &[(&str, &str, &str)] = &[
    ("api.moonshot.ai", MOONSHOT, "moonshot_ai"),
    ("api.moonshot.cn", MOONSHOT, "moonshot_ai"),
    ("api.kimi.com", MOONSHOT, "moonshot_ai"),
    ("api.kimi.ai", MOONSHOT, "moonshot_ai"),
    ("api.anthropic.com", "anthropic", "anthropic"),
    ("api.arcee.ai", "arcee", "arcee"),
    ("api.avian.io", "avian", "avian"),
    ("openai.azure.com", "azure", "azure.ai.openai"),
    ("cognitiveservices.azure.com", "azure", "azure.ai.openai"),
    ("services.ai.azure.com", "azure", "azure.ai.openai"),
    ("inference.baseten.co", "baseten", "baseten"),
    ("api.cerebras.ai", "cerebras", "cerebras"),
    ("api.cohere.ai", "cohere", "cohere"),
    ("api.cohere.com", "cohere", "cohere"),
    ("api.deepseek.com", "deepseek", "deepseek"),
    ("api.fireworks.ai", "fireworks", "fireworks"),
    ("api.githubcopilot.com", "github-copilot", "github_copilot"),
    ("googleapis.com", "google", "gcp.gen_ai"),
    ("api.groq.com", "groq", "groq"),
    ("api.minimax.io", "minimax", "minimax"),
    ("api.minimaxi.com", "minimax", "minimax"),
    ("api.mistral.ai", "mistral", "mistral_ai"),
    ("api.novita.ai", "novita", "novita"),
    ("api.openai.com", "openai", "openai"),
    ("openrouter.ai", "openrouter", "openrouter"),
    ("api.perplexity.ai", "perplexity", "perplexity"),
    ("api.together.xyz", "together", "together"),
    ("api.x.ai", "x-ai", "x_ai"),
    ("api.z.ai", "zai", "z_ai"),
    ("open.bigmodel.cn", "zhipuai", "zhipu_ai"),
];

/// The id of the provider whose domain `host` is in. No part of `host` is in the result.
pub fn of_host(host: &str) -> Option<Name> {
    let (_, id, _) = KNOWN
        .iter()
        .find(|(domain, ..)| is_in_domain(host, domain))?;
    Some(Name::fixed(id))
}

pub fn is_in_domain(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

pub fn ids() -> impl Iterator<Item = &'static str> {
    KNOWN.iter().map(|(_, id, _)| *id)
}

/// A model as one provider serves it: all that its price depends on, apart from the date.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Served {
    pub model: Name,
    pub provider: Option<Name>,
}

impl Served {
    pub fn by_anyone(model: Name) -> Self {
        Self {
            model,
            provider: None,
        }
    }

    /// As `gen_ai.provider.name`. With no known host, only a subscription's id proves who it was.
    pub fn provider_name(&self) -> &'static str {
        let implied = || subscription::is_model(&self.model).then_some(MOONSHOT);
        let id = self.provider.as_deref().or_else(implied);
        let known = KNOWN.iter().find(|(_, known, _)| Some(*known) == id);
        known.map_or("unknown", |(.., name)| name)
    }
}

impl Call {
    pub fn served(&self) -> Served {
        Served {
            model: self.model.clone(),
            provider: self.provider.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_known_only_by_its_whole_domain() {
        assert_eq!(of_host("acme.openai.azure.com").unwrap(), "azure");
        assert_eq!(of_host("openrouter.ai").unwrap(), "openrouter");
        for host in ["myopenrouter.ai", "api.z.ai.example.com", "localhost", ""] {
            assert_eq!(of_host(host), None, "{host}");
        }
    }
}
