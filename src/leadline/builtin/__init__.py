"""The built-in studies' demo data and offline agents. Only a `_target_` reaches them."""
