"""Conversations with the assistant. One is erased whole, since each message builds on the rest."""

from collections.abc import Iterator

from receipts.erasing.steps import Step
from receipts.proofs.erasures import Place
from scanledger.assistant.models import Conversation, Message
from scanledger.erasure.copies.base import Copy, Found, Kept
from scanledger.erasure.search import Search
from scanledger.erasure.terms import Terms


class ConversationCopy(Copy):
    kind = "conversation"
    title = "Conversation with the assistant"
    noun = "conversation"

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.conversation = Conversation.objects.get(pk=self.key)

    @classmethod
    def find(cls, search: Search) -> Iterator[Found]:
        """Those that name the person, or that give their ID and speak of their tool."""
        tools = Terms(one.tool for one in search.records)
        near = Message.objects.filter(
            search.texts.may_be_in("content") | tools.may_be_in("content")
        )
        for one in Conversation.objects.filter(pk__in=near.values("conversation")):
            said = "\n".join(one.messages.values_list("content", flat=True))
            spoken_of = [tool for tool in tools.terms if tool in said]
            ids = search.ids_in(spoken_of)
            # A short number is an ID only where JSON quotes it.
            quoted = any(f'"{item_id}{end}' in said for item_id in ids for end in ('"', '\\"'))
            if quoted or search.texts.are_in(said):
                yield Found(Place(cls.kind, one.subject))

    def lock(self) -> None:
        self.conversation = Conversation.objects.select_for_update(no_key=True).get(pk=self.key)

    def claims(self) -> Iterator[Kept]:
        if self.conversation.ending is None:
            yield Kept("The assistant is still working on it.", is_in_use=True)

    def erase(self, step: Step) -> None:
        if self.conversation.erased_at:
            return
        step.begin(1)
        self.conversation.messages.all().delete()
        rows = Conversation.objects.filter(pk=self.key)
        rows.update(title=step.words, salt="", erased_at=step.at)
