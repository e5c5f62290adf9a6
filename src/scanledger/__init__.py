"""The site: settings, URLs, commands, local servers, accounts, the REST API and the demo."""
