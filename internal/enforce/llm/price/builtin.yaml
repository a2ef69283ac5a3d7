# Prices in December 2026, in dollars per million tokens. docs/guides/llm.md explains the keys.
#
# Sources:
#   github.com/anomalyco/models.dev, providers/{openai,anthropic,google}/models and models/,
#     as of October and November 2026 for most entries
#   charm.land/catwalk v0.52.86 (28 October 2026), internal/providers/configs, as a check on input
#     and output rates, for limits that models.dev's entry lacked, and alone for entries marked "catwalk"
#
# Where they disagree, or a rise has been announced, the table has the dearer figure.
# A tier that neither source prices is left out, so a request for it is refused.
# Audio is refused for an entry without audio_input, so every Gemini entry has that rate.

x-openai: &openai {context: 1050000, max_output: 128000, search: $0.01, tiers: {flex: 0.5, priority: 2}}
x-openai-400k: &openai-400k {context: 400000, max_output: 128000, search: $0.01}
x-claude: &claude {context: 1000000, max_output: 128000, search: $0.01, regions: {us: 1.1}}
x-gemini: &gemini {context: 1048576, max_output: 65536}
x-gemini-3: &gemini-3 {context: 1048576, max_output: 65536, search: $0.014, tiers: {flex: 0.5, priority: 1.8}}

models:
  # From GPT-5.6 on, cache writes cost the default 1.25 and 2.5 times the input rate.
  openai/gpt-6.1-sol: {<<: *openai, input: $2, output: $10, cache_read: $0.10,
    long_context: {above: 272000, input: $4, output: $15}, tiers: {flex: 0.5, priority: 2, ultrafast: 6}}
  openai/gpt-6.1-terra: {<<: *openai, input: $1, output: $5, cache_read: $0.05,
    long_context: {above: 272000, input: $2, output: $7.50}}
  openai/gpt-6-astra: {<<: *openai, input: $10, output: $50, cache_read: $1,
    long_context: {above: 272000, input: $20, output: $75}, tiers: {flex: 0.5, priority: 2, ultrafast: 6}}
  openai/gpt-6-sol: {<<: *openai, input: $2, output: $10, cache_read: $0.20,
    long_context: {above: 272000, input: $4, output: $15}}
  openai/gpt-6-luna: {<<: *openai, input: $0.10, output: $0.50, cache_read: $0.01,
    long_context: {above: 272000, input: $0.20, output: $0.75}}
  # Later entries of both sources have $4 and $20; nothing there says whether that will last.
  openai/gpt-5.6-sol: {<<: *openai, input: $5, output: $30, cache_read: $0.50,
    long_context: {above: 272000, input: $10, output: $45}}
  openai/gpt-5.6-terra: {<<: *openai, input: $2, output: $12, cache_read: $0.20,
    long_context: {above: 272000, input: $4, output: $18}}
  openai/gpt-5.6-luna: {<<: *openai, input: $0.20, output: $1.20, cache_read: $0.02,
    long_context: {above: 272000, input: $0.40, output: $1.80}}
  openai/gpt-5.5: {<<: *openai, input: $5, output: $30, cache_read: $0.50, cache_write: $5,
    long_context: {above: 272000, input: $10, output: $45}, tiers: {flex: 0.5, priority: 2.5}}
  openai/gpt-5.4: {<<: *openai, input: $2.50, output: $15, cache_read: $0.25, cache_write: $2.50,
    long_context: {above: 272000, input: $5, output: $22.50}}
  openai/gpt-5.4-mini: {<<: *openai-400k, input: $0.75, output: $4.50, cache_read: $0.075, cache_write: $0.75,
    tiers: {flex: 0.5, priority: 2}}
  openai/gpt-5.4-nano: {<<: *openai-400k, input: $0.20, output: $1.25, cache_read: $0.02, cache_write: $0.20} # catwalk
  openai/gpt-5.3-codex: {<<: *openai-400k, input: $1.75, output: $14, cache_read: $0.175, cache_write: $1.75} # catwalk
  openai/gpt-5.2: {<<: *openai-400k, input: $1.75, output: $14, cache_read: $0.175, cache_write: $1.75,
    tiers: {flex: 0.5, priority: 2}}
  openai/gpt-5: {<<: *openai-400k, input: $1.25, output: $10, cache_read: $0.125, cache_write: $1.25}
  openai/gpt-5-mini: {<<: *openai-400k, input: $0.25, output: $2, cache_read: $0.025, cache_write: $0.25,
    tiers: {flex: 0.5, priority: 1.8}}
  openai/gpt-5-nano: {<<: *openai-400k, input: $0.05, output: $0.40, cache_read: $0.005, cache_write: $0.05} # catwalk
  openai/gpt-4.1: {input: $2, output: $8, cache_read: $0.50, cache_write: $2,
    context: 1047576, max_output: 32768, tiers: {priority: 1.75}}
  openai/gpt-4.1-mini: {input: $0.40, output: $1.60, cache_read: $0.10, cache_write: $0.40,
    context: 1047576, max_output: 32768, tiers: {priority: 1.75}}
  openai/gpt-4o: {input: $2.50, output: $10, cache_read: $1.25, cache_write: $2.50,
    context: 128000, max_output: 16384, tiers: {priority: 1.7}}
  # This snapshot is dearer than the model that it is named after.
  openai/gpt-4o-2024-05-13: {input: $5, output: $15, cache_write: $5, context: 128000, max_output: 4096}
  openai/gpt-4o-mini: {input: $0.15, output: $0.60, cache_read: $0.075, cache_write: $0.15,
    context: 128000, max_output: 16384, tiers: {priority: 1.666667}}
  openai/text-embedding-3-small: {input: $0.02, output: $0, cache_write: $0.02, context: 8192}
  openai/text-embedding-3-large: {input: $0.13, output: $0, cache_write: $0.13, context: 8192}

  # Cache writes cost the default 1.25 and 2 times the input rate.
  anthropic/claude-fable-5-1: {<<: *claude, input: $10, output: $50, cache_read: $0.25}
  anthropic/claude-opus-5-5: {<<: *claude, input: $4, output: $20, cache_read: $0.20, tiers: {fast: 2}}
  anthropic/claude-opus-5: {<<: *claude, input: $5, output: $25, cache_read: $0.50, tiers: {fast: 2}}
  anthropic/claude-opus-4-8: {<<: *claude, input: $5, output: $25, cache_read: $0.50, tiers: {fast: 2}}
  anthropic/claude-opus-4-7: {<<: *claude, input: $5, output: $25, cache_read: $0.50}
  anthropic/claude-opus-4-6: {<<: *claude, input: $5, output: $25, cache_read: $0.50, tiers: {fast: 6}}
  anthropic/claude-opus-4-5: {input: $5, output: $25, cache_read: $0.50, context: 200000, max_output: 64000} # catwalk
  anthropic/claude-sonnet-5-5: {<<: *claude, input: $2, output: $10, cache_read: $0.10}
  anthropic/claude-sonnet-5: {<<: *claude, input: $2, output: $10, cache_read: $0.20}
  anthropic/claude-sonnet-4-6: {<<: *claude, input: $3, output: $15, cache_read: $0.30}
  anthropic/claude-sonnet-4-5: {input: $3, output: $15, cache_read: $0.30, context: 1000000, max_output: 64000,
    long_context: {above: 200000, input: $6, output: $22.50}}
  anthropic/claude-haiku-5-5: {<<: *claude, input: $0.10, output: $0.50, cache_read: $0.01,
    long_context: {above: 100000, input: $0.50, output: $2.50}}
  anthropic/claude-haiku-4-5: {input: $1, output: $5, cache_read: $0.10, context: 200000, max_output: 64000} # catwalk

  # These two have their rates from after the introductory half price, which ends on 30 November and 31 December 2026.
  gemini/gemini-4-argon: {<<: *gemini-3, input: $4, output: $20, cache_read: $0.20, audio_cache_read: $0.20,
    audio_input: $4}
  gemini/gemini-3.8-flash: {<<: *gemini-3, input: $1.50, output: $7.50, cache_read: $0.15, audio_cache_read: $0.15,
    audio_input: $1.50}
  gemini/gemini-3.5-flash: {<<: *gemini, input: $1.50, output: $9, cache_read: $0.15, search: $0.014,
    audio_input: $1.50}
  gemini/gemini-3.5-flash-lite: {<<: *gemini-3, input: $0.30, output: $2.50, cache_read: $0.03,
    audio_input: $0.30}
  gemini/gemini-3.1-pro-preview: {<<: *gemini-3, input: $2, output: $12, cache_read: $0.20,
    long_context: {above: 200000, input: $4, output: $18}, audio_input: $2}
  gemini/gemini-3-flash-preview: {<<: *gemini-3, input: $0.50, output: $3, cache_read: $0.05,
    audio_input: $1, audio_cache_read: $0.10}
  gemini/gemini-2.5-pro: {<<: *gemini, input: $1.25, output: $10, cache_read: $0.125, search_per_prompt: $0.035,
    long_context: {above: 200000, input: $2.50, output: $15}, audio_input: $1.25}
  gemini/gemini-2.5-flash: {<<: *gemini, input: $0.30, output: $2.50, cache_read: $0.03, audio_input: $1,
    search_per_prompt: $0.035}
  gemini/gemini-2.5-flash-lite: {<<: *gemini, input: $0.10, output: $0.40, cache_read: $0.01,
    audio_input: $0.30, audio_cache_read: $0.03, search_per_prompt: $0.035, tiers: {flex: 0.5, priority: 1.8}}
