# What the sinks for SQS, SNS and EventBridge share.
if(TARGET outferry_auth)
  outferry_folder(USES sinks auth)
endif()
