//! The page on which people answer capcard's waiting calls, and the webhooks that announce them.
