"""Checks one notice with the reference library of Standard Webhooks.

Usage: check_webhook.py SECRET HEADERS_AS_JSON BODY
"""

import json
import sys

from standardwebhooks.webhooks import Webhook, WebhookVerificationError


def main() -> None:
    secret, headers, body = sys.argv[1:]
    try:
        Webhook(secret).verify(body, json.loads(headers))
    except WebhookVerificationError as error:
        print(error)
    else:
        print("verified")


if __name__ == "__main__":
    main()
