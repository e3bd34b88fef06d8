"""Each framework's own agent loop, through a cut, reading back what was hidden."""

import asyncio

import pytest
from library.errand import MODELS, TASK, check_errand, read_file
from support.chat import WIRE_NAMES
from support.serving import KEY


@pytest.mark.parametrize("asynchronous", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("api", WIRE_NAMES)
def test_langchain(needs, satchel, provider, api, asynchronous):
    needs("langchain", "langchain_anthropic", "langchain_openai")
    from langchain.agents import create_agent
    from langchain_anthropic import ChatAnthropic
    from langchain_openai import ChatOpenAI

    options = {"model": MODELS[api], "api_key": KEY, "max_tokens": 500}
    if asynchronous:
        options["http_async_client"] = satchel.async_http_client()
    else:
        options["http_client"] = satchel.http_client()
    if api == "messages":
        model = ChatAnthropic(base_url=provider.url, **options)
    else:
        responses = api == "responses"
        model = ChatOpenAI(base_url=f"{provider.url}/v1", use_responses_api=responses, **options)
    agent = create_agent(model, [read_file, satchel.recall])
    task = {"messages": [{"role": "user", "content": TASK}]}
    state = asyncio.run(agent.ainvoke(task)) if asynchronous else agent.invoke(task)
    check_errand(state["messages"][-1].text, provider, satchel)


@pytest.mark.parametrize("api", WIRE_NAMES)
def test_pydantic_ai(needs, satchel, provider, api):
    needs("pydantic_ai")
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    options = {"api_key": KEY, "http_client": satchel.async_http_client()}
    if api == "messages":
        kind, service = AnthropicModel, AnthropicProvider(base_url=provider.url, **options)
    else:
        kind = OpenAIResponsesModel if api == "responses" else OpenAIChatModel
        service = OpenAIProvider(base_url=f"{provider.url}/v1", **options)
    agent = Agent(kind(MODELS[api], provider=service), tools=[read_file, satchel.recall])
    result = asyncio.run(agent.run(TASK, model_settings={"max_tokens": 500}))
    check_errand(result.output, provider, satchel)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("api", ["responses", "chat"])
def test_openai_agents(needs, satchel, provider, api, stream):
    needs("agents")
    import agents
    from openai import AsyncOpenAI

    agents.set_tracing_disabled(True)
    http = satchel.async_http_client()
    client = AsyncOpenAI(base_url=f"{provider.url}/v1", api_key=KEY, http_client=http)
    kind = agents.OpenAIResponsesModel if api == "responses" else agents.OpenAIChatCompletionsModel
    agent = agents.Agent(
        name="coder",
        model=kind(MODELS[api], client),
        tools=[agents.function_tool(read_file), agents.function_tool(satchel.recall)],
        model_settings=agents.ModelSettings(include_usage=True),
    )

    async def run():
        if not stream:
            return await agents.Runner.run(agent, TASK, max_turns=40)
        result = agents.Runner.run_streamed(agent, TASK, max_turns=40)
        async for _ in result.stream_events():
            pass
        return result

    check_errand(asyncio.run(run()).final_output, provider, satchel)


def test_pydantic_ai_in_a_thread(needs, satchel, provider):
    needs("pydantic_ai")
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    http = satchel.async_http_client()
    service = AnthropicProvider(base_url=provider.url, api_key=KEY, http_client=http)
    model = AnthropicModel(MODELS["messages"], provider=service)
    settings = {"max_tokens": 500, "anthropic_previous_message_id": "auto"}
    agent = Agent(model, tools=[read_file, satchel.recall], model_settings=settings)
    check_errand(asyncio.run(agent.run(TASK)).output, provider, satchel)
    assert provider.seen[-1].continues


def test_openai_agents_after_a_previous_response(needs, satchel, provider):
    needs("agents")
    import agents
    from openai import AsyncOpenAI

    agents.set_tracing_disabled(True)
    http = satchel.async_http_client()
    client = AsyncOpenAI(base_url=f"{provider.url}/v1", api_key=KEY, http_client=http)
    model = agents.OpenAIResponsesModel(MODELS["responses"], client)
    tools = [agents.function_tool(read_file), agents.function_tool(satchel.recall)]
    agent = agents.Agent(name="coder", model=model, tools=tools)
    run = agents.Runner.run(agent, TASK, max_turns=40, auto_previous_response_id=True)
    check_errand(asyncio.run(run).final_output, provider, satchel)
    assert provider.seen[-1].continues
