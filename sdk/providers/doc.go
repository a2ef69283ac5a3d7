// Package providers tests the model gateway with the official Go SDKs of OpenAI,
// Anthropic and Gemini. It is a module of its own, so that CAIN does not depend
// on them. Run it by 'make test-providers'.
package providers
