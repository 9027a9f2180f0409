#include "protocol/sqs/fault.h"

#define OLD "AWS.SimpleQueueService."
#define SQS "com.amazonaws.sqs#"
#define COMMON "com.amazon.coral.service#"

const struct sqs_code_description sqs_codes[SQS_CODE_COUNT] = {
    [SQS_ACCESS_DENIED] = {"AccessDenied", COMMON "AccessDeniedException", 403},
    [SQS_BATCH_IDS_NOT_DISTINCT] = {OLD "BatchEntryIdsNotDistinct", SQS "BatchEntryIdsNotDistinct", 400},
    [SQS_BATCH_TOO_LONG] = {OLD "BatchRequestTooLong", SQS "BatchRequestTooLong", 400},
    [SQS_EMPTY_BATCH] = {OLD "EmptyBatchRequest", SQS "EmptyBatchRequest", 400},
    [SQS_INCOMPLETE_SIGNATURE] = {"IncompleteSignature", COMMON "IncompleteSignatureException", 400},
    [SQS_INTERNAL_ERROR] = {"InternalError", COMMON "InternalFailure", 500},
    [SQS_INVALID_ACTION] = {"InvalidAction", COMMON "UnknownOperationException", 400},
    [SQS_INVALID_ATTRIBUTE_NAME] = {"InvalidAttributeName", SQS "InvalidAttributeName", 400},
    [SQS_INVALID_ATTRIBUTE_VALUE] = {"InvalidAttributeValue", SQS "InvalidAttributeValue", 400},
    [SQS_INVALID_BATCH_ID] = {OLD "InvalidBatchEntryId", SQS "InvalidBatchEntryId", 400},
    [SQS_INVALID_CONTENTS] = {"InvalidMessageContents", SQS "InvalidMessageContents", 400},
    [SQS_INVALID_RECEIPT] = {"ReceiptHandleIsInvalid", SQS "ReceiptHandleIsInvalid", 400},
    [SQS_INVALID_VALUE] = {"InvalidParameterValue", COMMON "InvalidParameterValueException", 400},
    [SQS_MALFORMED_JSON] = {"MalformedInput", COMMON "SerializationException", 400},
    [SQS_MALFORMED_QUERY] = {"MalformedQueryString", COMMON "MalformedQueryStringException", 400},
    [SQS_MISSING_ACTION] = {"MissingAction", COMMON "UnknownOperationException", 400},
    [SQS_MISSING_PARAMETER] = {"MissingParameter", COMMON "MissingRequiredParameterException", 400},
    [SQS_MISSING_SIGNATURE] = {"MissingAuthenticationToken", COMMON "MissingAuthenticationTokenException",
                               403},
    [SQS_NO_QUEUE] = {OLD "NonExistentQueue", SQS "QueueDoesNotExist", 400},
    [SQS_NO_RESOURCE] = {"ResourceNotFoundException", SQS "ResourceNotFoundException", 404},
    [SQS_OVER_LIMIT] = {"OverLimit", SQS "OverLimit", 403},
    [SQS_QUEUE_EXISTS] = {"QueueAlreadyExists", SQS "QueueNameExists", 400},
    [SQS_THROTTLED] = {"RequestThrottled", SQS "RequestThrottled", 403},
    [SQS_TOO_MANY_ENTRIES] = {OLD "TooManyEntriesInBatchRequest", SQS "TooManyEntriesInBatchRequest", 400},
    [SQS_UNAVAILABLE] = {"ServiceUnavailable", COMMON "ServiceUnavailableException", 503},
    [SQS_UNKNOWN_KEY] = {"InvalidClientTokenId", COMMON "UnrecognizedClientException", 403},
    [SQS_UNSUPPORTED] = {OLD "UnsupportedOperation", SQS "UnsupportedOperation", 400},
    [SQS_WRONG_SIGNATURE] = {"SignatureDoesNotMatch", COMMON "InvalidSignatureException", 403},
};

void sqs_fault_from_core(struct sqs_fault *fault)
{
    static const enum sqs_code codes[] = {
        [ERROR_NONE] = SQS_INTERNAL_ERROR,    [ERROR_INVALID] = SQS_INVALID_VALUE,
        [ERROR_CONFLICT] = SQS_UNSUPPORTED,   [ERROR_NOT_FOUND] = SQS_NO_QUEUE,
        [ERROR_DENIED] = SQS_ACCESS_DENIED,   [ERROR_LOCKED] = SQS_ACCESS_DENIED,
        [ERROR_LIMIT] = SQS_OVER_LIMIT,       [ERROR_DISK_FULL] = SQS_UNAVAILABLE,
        [ERROR_DAMAGED] = SQS_INTERNAL_ERROR, [ERROR_SYSTEM] = SQS_INTERNAL_ERROR,
    };
    fault->code = fault->error.kind < count_of(codes) ? codes[fault->error.kind] : SQS_INVALID_VALUE;
}
