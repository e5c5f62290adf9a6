// An OpenID provider. Whatever is typed as the login is the subject, and only verified-* has a verified address.
import Provider from "oidc-provider";

const [port, site] = process.argv.slice(2);
const client = { client_id: "scanledger", client_secret: "a sample secret", redirect_uris: [`${site}/sign-in/sso/callback/`] };
new Provider(`http://localhost:${port}`, {
  clients: [{ ...client, token_endpoint_auth_method: "client_secret_post" }],
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["name"] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: "staff@example.com", email_verified: sub.startsWith("verified-") }),
  }),
}).listen(Number(port), "127.0.0.1", () => console.log("listening"));
