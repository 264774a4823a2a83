"""Claude on Amazon Bedrock and on Google's Vertex AI, through the SDK's own clients."""

from dataclasses import replace

from pydantic import Field

from leadline.agents.anthropic_loop import AnthropicAgent
from leadline.agents.models.prices import REGIONAL_FACTOR, Tokens
from leadline.agents.models.providers import ANTHROPIC
from leadline.agents.models.served import PLACEHOLDER_KEY
from leadline.core.errors import InputError


class CloudAgent(AnthropicAgent):
    region: str = Field(pattern=r"^[a-z0-9-]+$")
    sign_in: bool = Field(default=False, description="Use the cloud's own sign-in in place of a token")

    def key(self) -> str:
        if self.sign_in and not self.at_provider:
            raise InputError("model.sign_in works only at the cloud's own host. Give model.key_variable.")
        return PLACEHOLDER_KEY if self.sign_in else super().key()


class BedrockAgent(CloudAgent):
    provider = replace(
        ANTHROPIC,
        client_class="AnthropicBedrockMantle",
        url_variable="ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
    )

    price_list: str | None = "aws"

    @property
    def own_url(self) -> str:
        return f"https://bedrock-mantle.{self.region}.api.aws/anthropic"

    def credentials(self) -> dict[str, str]:
        return {"aws_region": self.region} | ({} if self.sign_in else {"api_key": self.key()})


class VertexAgent(CloudAgent):
    provider = replace(
        ANTHROPIC,
        client_class="AnthropicVertex",
        url_variable="ANTHROPIC_VERTEX_BASE_URL",
        key_variables=("VERTEX_ACCESS_TOKEN",),
    )

    price_list: str | None = "google"
    project: str = Field(default="", description="The Google Cloud project that pays")

    @property
    def own_url(self) -> str:
        if self.region in ("us", "eu"):
            return f"https://aiplatform.{self.region}.rep.googleapis.com/v1"
        return f"https://{self.region}-aiplatform.googleapis.com/v1".replace("//global-", "//")

    def check_ready(self) -> None:
        if not self.project:
            raise InputError("Vertex AI needs your Google Cloud project. Give it as model.project=NAME.")
        super().check_ready()

    def listed_usd(self, tokens: Tokens) -> float | None:
        usd = super().listed_usd(tokens)
        return usd and usd * (1 if self.region == "global" else REGIONAL_FACTOR)

    def credentials(self) -> dict[str, str]:
        token = {} if self.sign_in else {"access_token": self.key()}
        return {"region": self.region, "project_id": self.project, **token}
